"""Settings of model fitting."""

from typing import Literal

from pydantic import Field

from gng_neuro.options import Options


class FitSettings(Options):
    """Fitting models."""

    models: list[str] = []
    """The models to fit and compare: names that `gng-neuro models` lists, or "my_models.py:name". By default, a set
    that suits the task."""
    method: Literal["em", "ml", "mcmc"] = "em"
    """Empirical Bayes ("em"), maximum likelihood ("ml") or the full hierarchical posterior ("mcmc")."""
    regressors_from: str = "adaptive-bayesian"
    """The model whose regressors `run` relates to the signals. It is always fitted."""
    restart: str = "session"
    """Where learning starts afresh: each "session", or also at each change of a column such as "run" or "block"."""
    separate: str | None = None
    """A column whose levels have their own values for each cue, as where conditions reuse labels for new pictures."""
    prior_per_session: bool = False
    """Under "em", give each session its own group prior. Tests of change on the estimates are then not valid."""
    left_out: list[int] | Literal["each"] = []
    """Also compare models on these trials, left out of the likelihood: numbers such as [48, 96], or "each"."""
    max_iterations: int | None = Field(default=None, ge=1)
    """Stop "em" or "mcmc" after this many iterations; the fit is then marked as not converged."""

    @property
    def kept_apart(self) -> list[str]:
        """The columns across whose levels no learning carries over."""
        return [self.restart, *filter(None, [self.separate])]
