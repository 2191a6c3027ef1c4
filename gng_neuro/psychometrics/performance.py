"""Accuracy, without a model."""

import numpy as np
import pandas as pd

from gng_neuro.trials.schema import CONDITIONS, LEARNER, accuracy, conditions, time_order


def performance(trials: pd.DataFrame) -> pd.DataFrame:
    """Accuracy per participant, session and condition: ``overall``, ``early`` and ``late``.

    Early weights fall linearly from the first trial to 0 at mid-task, and late weights mirror them.
    """
    table = (
        trials[LEARNER]
        .assign(condition=conditions(trials), accuracy=accuracy(trials))
        .iloc[time_order(trials)]
    )
    learner = table.groupby(LEARNER, sort=False)
    early = 1 - 2 * (learner.cumcount() + 0.5) / learner["accuracy"].transform("size")
    weights = pd.DataFrame({"overall": 1.0, "early": early.clip(lower=0), "late": (-early).clip(lower=0)})
    weights = weights.mul(table["accuracy"].notna(), axis=0)
    keys = [table[name] for name in [*LEARNER, "condition"]]
    correct = weights.mul(table["accuracy"], axis=0).groupby(keys, observed=True).sum()
    return (correct / weights.groupby(keys, observed=True).sum()).reset_index()


def accuracy_by_condition(table: pd.DataFrame) -> pd.DataFrame:
    """Overall accuracy from `performance`, with a column per condition."""
    wide = table.astype({"condition": str}).pivot(index=LEARNER, columns="condition", values="overall")
    return wide.reindex(columns=list(CONDITIONS))


def pavlovian_index(trials: pd.DataFrame) -> pd.DataFrame:
    """The descriptive Pavlovian index and its halves: how much better the cues that fit the bias are answered."""
    wide = accuracy_by_condition(performance(trials))
    win, avoid = wide["Go to win"] - wide["NoGo to win"], wide["NoGo to avoid"] - wide["Go to avoid"]
    return pd.DataFrame(
        {"pavlovian_index": (win + avoid) / 2, "index_win": win, "index_avoid": avoid}
    ).reset_index()


def age_trends(table: pd.DataFrame, age: pd.Series) -> pd.DataFrame:
    """Linear and quadratic terms of overall accuracy on centred age, per session and condition."""
    from statsmodels.regression.linear_model import OLS

    rows = []
    for (session, condition), part in table.assign(age=table["subject"].map(age)).groupby(
        ["session", "condition"], observed=True
    ):
        known = part.dropna(subset=["age", "overall"])
        if known["age"].nunique() < 3 or len(known) < 5:
            continue
        fitted = OLS(
            known["overall"].to_numpy(), np.vander(known["age"] - known["age"].mean(), 3, increasing=True)
        ).fit()
        for index, term in [(1, "linear"), (2, "quadratic")]:
            lower, upper = fitted.conf_int()[index]
            found = {"estimate": fitted.params[index], "lower": lower, "upper": upper, "n": len(known)}
            rows.append(
                {
                    "session": session,
                    "condition": condition,
                    "term": term,
                    **found,
                    "p": fitted.pvalues[index],
                }
            )
    return pd.DataFrame(rows)
