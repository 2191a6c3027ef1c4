"""Whether conditions share what is learned, which is a separate question from their effect on parameters."""

import pandas as pd

from gng_neuro.effects.coding import Effects
from gng_neuro.reading.cells import cell_text
from gng_neuro.reading.proposals import option
from gng_neuro.trials.schema import LEARNER, add_columns, require_columns, with_derived


def check_separate(trials: pd.DataFrame, column: str | None) -> None:
    """Refuse to keep values apart by a column that the trials lack."""
    if column is not None:
        require_columns(trials, [column], "Keeping separate values")


def with_separate_cues(trials: pd.DataFrame, column: str | None) -> pd.DataFrame:
    """The trials with each cue as one cue per level of a column. The labels as given stay in ``source_cue``."""
    if column is None:
        return trials
    check_separate(trials, column)
    cues = trials["cue"] + " (" + trials[column].map(cell_text).astype("str") + ")"
    return with_derived(add_columns(trials, cues.to_frame("cue")))


def shared_learning_notices(
    effects: Effects, trials: pd.DataFrame, restart: str, separate: str | None
) -> list[str]:
    """Name each within factor across whose levels a cue's values carry over."""
    keys = [
        trials[name]
        for name in dict.fromkeys([*LEARNER, restart, separate or "cue", "cue"])
        if name in trials
    ]
    notices = []
    for term in effects.general_terms:
        variable = effects.variables[term.variables[0]]
        is_factor = len(term.variables) == 1 and variable.levels and variable.name in trials
        if is_factor and variable.values.groupby(keys, dropna=False).nunique().max() > 1:
            notices.append(
                f"What is learned about a cue carries over between the levels of '{variable.name}'. If each level "
                f"had new pictures under the same labels, add {option('separate', variable.name)}."
            )
    return notices
