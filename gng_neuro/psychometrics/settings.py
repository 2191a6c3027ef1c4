"""Settings of the psychometric analyses."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from gng_neuro.options import Options


class RetestSettings(Options):
    """Reliability, change and validity across sessions."""

    enabled: bool = True
    """Add these analyses to `run` where the study has several sessions."""
    model: str = "valenced-learning"
    """The model whose parameters are the measures."""
    other_models: list[str] = ["valenced-sensitivity"]
    """Models that `retest` compares it with. `run` uses those of [fit]."""
    sessions: list[str] = []
    """The sessions to use, in time order; by default all, if their labels show the order."""
    covariates: str | None = None
    """A table with a row per participant; by default participants.tsv of a BIDS study."""
    use_covariates: list[str] = []
    """The columns of that table to use; by default all that are numbers or name a few groups."""
    plan_trials: list[Annotated[int, Field(ge=4, le=20_000, multiple_of=4)]] = []
    """Trials per session for which to simulate the reliability to expect, besides the study's own number."""

    def covariate_file(self, root: Path | None) -> Path | None:
        """The file that these settings name, or else participants.tsv in the study's folder."""
        if self.covariates:
            return Path(self.covariates)
        return root / "participants.tsv" if root and (root / "participants.tsv").is_file() else None
