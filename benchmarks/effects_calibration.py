"""False positives, bias and coverage of `effects.tsv`, in simulated studies.

Run from the repository root: ``python -m benchmarks.effects_calibration [SCENARIO ...] [--studies 300]``.
"""

import argparse
import logging

import pandas as pd
from joblib import Parallel, delayed

import gng_neuro as gng
from benchmarks.timing import check
from gng_neuro.effects.coding import code_effects
from gng_neuro.fitting.effects import fit_effects, tested_terms, with_coded_columns
from tests.effect_studies import FORMULA, simulate_study

#: Only the learning rate differs, so the other parameters show whether an effect leaks into them.
PLANTED = {"group": 0.8, "condition": 0.6, "group:condition": 0.8, "signal": 0.3}
#: Scenario -> the sizes of the groups, the second's SDs over the first's, and the effects on the learning rate.
SCENARIOS = {
    "planted": ((30, 30), 1.0, PLANTED),
    "null": ((30, 30), 1.0, {}),
    "small": ((12, 12), 1.0, PLANTED),
    "unequal": ((40, 14), 1.8, PLANTED),
}
#: Default chains run on until the lapse's long tails are precise, which takes ten times as long.
ITERATIONS = 200


def one_study(scenario, seed):
    logging.disable(logging.WARNING)
    sizes, wider, planted = SCENARIOS[scenario]
    trials = simulate_study(sizes, {"learning_rate": planted}, wider=wider, seed=seed)
    model = gng.get_model("rl")
    effects = code_effects(trials, [FORMULA])
    trials = with_coded_columns(trials, effects)
    tested = tested_terms(model, effects, trials, "session")
    table = fit_effects(model, trials, effects, tested, "session", seed, 1, ITERATIONS)
    truth = table["term"].map(planted).where(table["parameter"] == "learning_rate")
    return table.assign(study=seed, truth=truth.fillna(0.0))


def summarise(table):
    table = table.assign(
        significant=table["p"] < 0.05,
        covered=(table["lower"] <= table["truth"]) & (table["truth"] <= table["upper"]),
    )
    null = table[table["truth"] == 0]
    print(100 * null.pivot_table("significant", "parameter", "term").round(3))
    print(
        "Studies with any false effect after correction:",
        (null["p_corrected"] < 0.05).groupby(null["study"]).any().mean(),
    )
    for term, rows in null.groupby("term"):
        check(f"{term}: false positives, %", 100 * rows["significant"].mean(), at_least=2, at_most=8)
    for term, rows in table[table["truth"] != 0].groupby("term"):
        bias = rows["estimate"].mean() / rows["truth"].mean() - 1
        check(f"{term}: bias of {100 * bias:+.1f}%, in size", 100 * abs(bias), at_most=10)
        check(f"{term}: coverage, %", 100 * rows["covered"].mean(), at_least=92, at_most=98)
        print(f"{term}: found in {100 * rows['significant'].mean():.0f}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        print(f"\n{name}: {arguments.studies} simulated studies", flush=True)
        summarise(
            pd.concat(
                Parallel(arguments.jobs)(delayed(one_study)(name, seed) for seed in range(arguments.studies))
            )
        )
