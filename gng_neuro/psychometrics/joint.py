"""All sessions in one hierarchy: reliability, change and covariate effects without estimation noise."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gng_neuro import viz
from gng_neuro.errors import InputError
from gng_neuro.fitting.methods.diagnostics import summarise, tail_p, to_arviz
from gng_neuro.fitting.methods.em import learn_prior
from gng_neuro.fitting.methods.hierarchy import build_hierarchy, unpack
from gng_neuro.fitting.methods.importance import Sampler
from gng_neuro.fitting.methods.sampling import sample_hierarchy
from gng_neuro.models.catalog import suited
from gng_neuro.models.declaration import Model
from gng_neuro.models.sequences import Restart, encode
from gng_neuro.options import check_max_iterations, check_seed
from gng_neuro.psychometrics.measures import MIN_PAIRS, session_order, with_bonferroni
from gng_neuro.reading.frames import as_trials

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class JointFit:
    """The group level of a joint fit, on the transformed scale. Tables give posterior means and 95% intervals.

    Participants' own estimates are not offered: in a joint fit they correlate more than the truth does.

    Attributes
    ----------
    chains
        ``coefficient`` (chains, draws, K, S, 1 + predictors), ``sd`` (..., K, S) and ``correlation`` (..., K, S, S).
    present
        Whether each participant (row) has each session (column).
    """

    model: Model
    chains: dict[str, np.ndarray]
    present: pd.DataFrame
    predictors: list[str]
    n_iterations: int
    converged: bool

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        n_people, n_sessions = self.present.shape
        return f"<JointFit of {self.model.name}: {n_people} participants, {n_sessions} sessions, {state}>"

    @property
    def notices(self) -> list[str]:
        """What a reader of these results must know."""
        notice = (
            f"The joint fit of {self.model.name} did not converge in {self.n_iterations} iterations, so do not "
            "report it. See rhat and ess_bulk in its tables, and raise max_iterations."
        )
        return [] if self.converged else [notice]

    def _table(self, draws: np.ndarray, **labels: object) -> pd.DataFrame:
        table = pd.DataFrame({"measure": self.model.parameter_names, **labels}).join(summarise(draws))
        table["p"] = tail_p(draws)
        return with_bonferroni(table, list(labels))

    def _by_pair(self, quantity: Any) -> pd.DataFrame:
        parts = []
        sessions = self.present.columns
        for (a, first), (b, second) in combinations(enumerate(sessions), 2):
            if (n := (self.present[first] & self.present[second]).sum()) >= MIN_PAIRS:
                parts.append(self._table(quantity(a, b), first=first, second=second, method="joint", n=n))
        return pd.concat(parts, ignore_index=True)

    @property
    def reliability(self) -> pd.DataFrame:
        """Correlation between sessions of each parameter's true values (given the predictors, if there are any)."""
        return self._by_pair(lambda a, b: self.chains["correlation"][..., a, b])

    @property
    def change(self) -> pd.DataFrame:
        """Change in each parameter's group mean."""
        means = self.chains["coefficient"][..., 0]
        return self._by_pair(lambda a, b: means[..., b] - means[..., a])

    @property
    def population(self) -> pd.DataFrame:
        """Each parameter's group mean and SD in each session."""
        levels = {"mean": self.chains["coefficient"][..., 0], "sd": self.chains["sd"]}
        parts = [
            self._table(draws[..., s], session=session, term=term, n=self.present[session].sum())
            for term, draws in levels.items()
            for s, session in enumerate(self.present.columns)
        ]
        return pd.concat(parts, ignore_index=True).drop(columns=["p", "n_tests", "p_corrected"])

    @property
    def effects(self) -> pd.DataFrame:
        """Effect of each predictor on each parameter in each session, given the other predictors."""
        parts = [
            self._table(
                self.chains["coefficient"][..., s, c + 1],
                session=session,
                covariate=name,
                n=self.present[session].sum(),
            )
            for s, session in enumerate(self.present.columns)
            for c, name in enumerate(self.predictors)
        ]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def plot(self) -> Any:
        """Draw each parameter's reliability, and return the figure."""
        return viz.plot_reliabilities(self.reliability)

    def to_arviz(self) -> Any:
        """The group-level chains as an ArviZ DataTree."""
        last = {"coefficient": ["predictor"], "sd": [], "correlation": ["other_session"]}
        sessions = list(self.present.columns)
        coords = {"parameter": self.model.parameter_names, "session": sessions, "other_session": sessions}
        dims = {name: ["parameter", "session", *rest] for name, rest in last.items()}
        return to_arviz(self.chains, dims, coords | {"predictor": ["mean", *self.predictors]})


def fit_jointly(
    trials: pd.DataFrame,
    model: str | Model = "valenced-learning",
    *,
    sessions: Sequence[str] = (),
    predictors: pd.DataFrame | None = None,
    restart: Restart = "session",
    seed: int = 0,
    n_jobs: int | None = None,
    max_iterations: int | None = None,
) -> JointFit:
    """Sample a hierarchy in which each parameter is correlated across sessions. Those who missed one still count.

    Parameters
    ----------
    trials
        A trial table, as from `read_trials`.
    model
        A model or its name.
    sessions
        The sessions to use, in time order; by default all.
    predictors
        Numbers indexed by participant label, on which the group means depend. Centre and scale them: each
        effect's prior has the SD of the parameter's declared prior. Participants without a row are left out.
    restart, seed, n_jobs, max_iterations
        As in `fit`.

    Returns
    -------
    JointFit
        Reliability, change and effects, without estimation noise.
    """
    check_seed(seed)
    check_max_iterations(max_iterations)
    trials = as_trials(trials)
    model = suited(model, trials)
    if predictors is not None:
        predictors = predictors.dropna()
        trials = trials[trials["subject"].isin(predictors.index)]
        if trials.empty:
            raise InputError(
                "No participant has predictors. Index them by the participants' labels, as text."
            )
    order = session_order(trials, sessions)
    trials = trials[trials["session"].isin(order)]
    sequences = encode(trials, restart, model.constant)
    index = sequences.learners.reset_index().pivot(index="subject", columns="session", values="index")[order]
    learners = np.ascontiguousarray(index.fillna(-1).to_numpy(int).T)
    if len(index) < len(order):
        raise InputError(
            f"{len(index)} participants cannot show how {len(order)} sessions correlate. Choose fewer sessions."
        )
    predictors = pd.DataFrame(index=index.index) if predictors is None else predictors.loc[index.index]
    design = np.vstack([np.ones(len(index)), predictors.to_numpy(float).T])
    hierarchy = build_hierarchy(model.constant.declared_priors, design, n_sessions=len(order))
    with threadpool_limits(1):
        sampler = Sampler(model.constant, sequences, seed, n_jobs)
        prior = learn_prior(sampler, model.constant, np.arange(len(sequences)))
        chains = sample_hierarchy(
            model.constant, sequences, hierarchy, sampler, learners, prior, seed, max_iterations
        )
    named = unpack(chains.hyper, hierarchy)
    present = pd.DataFrame(((learners >= 0) & (sequences.n_scored[learners] > 0)).T, index.index, order)
    result = JointFit(
        model.constant, named, present, list(predictors.columns), chains.n_iterations, chains.converged
    )
    for notice in result.notices:
        logger.warning(notice)
    return result
