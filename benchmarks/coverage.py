"""Simulations that check intervals and estimators: python -m benchmarks.coverage mcmc|joint|left-out|recovery."""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import gng_neuro as gng
from benchmarks.cohort import NSPN, like_nspn
from benchmarks.timing import check
from gng_neuro.fitting.prediction import predict_left_out
from tests.cohorts import two_sessions


def _repeat(function, count):
    return pd.concat(Parallel(2)(delayed(function)(seed) for seed in range(count)))


def _mcmc_study(seed):
    """Draw the group level from its hyperprior, so that an exact sampler covers at exactly the nominal rate."""
    model, rng = gng.get_model("rl"), np.random.default_rng([seed, 1])
    centre, scale = np.array([parameter.prior for parameter in model.parameters]).T
    level = {"mean": rng.normal(centre, scale), "sd": np.abs(rng.normal(0, scale))}
    true = model.to_natural(rng.normal(level["mean"], level["sd"], (20, 5)))
    study = gng.simulate(
        model,
        gng.Design(20),
        n_participants=20,
        parameters=dict(zip(model.parameter_names, true.T, strict=True)),
        seed=seed,
    )
    fit = gng.fit(study.trials, model, method="mcmc", seed=seed, n_jobs=1, max_iterations=300)
    covered = {
        name: ((fit.group[f"{name}_lower"] < x) & (x < fit.group[f"{name}_upper"])).mean()
        for name, x in level.items()
    }
    covered["participants"] = (
        (fit.parameters["lower"] <= true.ravel()) & (true.ravel() <= fit.parameters["upper"])
    ).mean()
    return pd.DataFrame([covered])


def mcmc(count=60):
    print(f"Coverage of 95% intervals over {count} simulated studies of 20 participants with 80 trials:")
    print(_repeat(_mcmc_study, count).agg(["mean", "sem"]).round(3))


def _cohort(seed):
    truth = np.roll([0.0, 0.4, 0.7] * 2, seed)
    trials, _ = two_sessions("valenced-learning", list(NSPN.values()), truth, 500, "moutoussis2018", seed)
    joint = gng.fit_jointly(trials, seed=seed, n_jobs=1, max_iterations=40).reliability.set_index("measure")
    wide = (
        gng.fit(trials, "valenced-learning", seed=seed, n_jobs=1)
        .estimates("transformed")
        .set_index(["session", "subject"])
    )
    covered = (joint["lower"] < truth) & (truth < joint["upper"])
    return joint[["estimate", "ess_bulk"]].assign(
        truth=truth, covered=covered, separate=wide.loc["pre"].corrwith(wide.loc["post"])
    )


def joint(count=24):
    table = _repeat(_cohort, count)
    print(f"{count} simulated cohorts of 500, each with two of its six parameters at each true correlation:")
    print(
        table.groupby("truth")
        .agg(
            n=("covered", "size"),
            **{name: (name, "mean") for name in ("covered", "estimate", "separate", "ess_bulk")},
        )
        .round(3)
    )
    check("Coverage of the joint 95% interval", table["covered"].mean(), at_least=0.91)


def left_out():
    """Score the left-out choices, and also fresh choices from the true model, which the learner never saw."""
    model, study, rows = gng.get_model("valenced-learning"), like_nspn(3300, seed=1), []
    truth = gng.evaluate(study.trials, model, study.parameters).regressors()
    true_chance = truth["p_go"].where(truth["action"] == "go", 1 - truth["p_go"])
    for count in (2, 8, 18, 36, 72):
        numbers = np.linspace(0, 144, count + 2)[1:-1].round().astype(int)
        chance = predict_left_out(study.trials, model, numbers, 300, "session", 0, None).dropna()
        true = true_chance[chance.index]
        fresh = true * np.log(chance) + (1 - true) * np.log1p(-chance)
        # The true model's own luck on these choices is known, and taking it out removes most of the noise.
        luck = np.log(true) - (true * np.log(true) + (1 - true) * np.log1p(-true))
        scores = pd.DataFrame(
            {"left_out": np.log(chance), "loss": np.log(chance / true), "bias": np.log(chance) - fresh - luck}
        )
        means = scores.groupby(study.trials["subject"]).mean()
        rows.append({"trials": count, **means.mean(), "bias_sem": means["bias"].sem()})
    print("Mean log probability per left-out choice, its loss against the true parameters, and its bias:")
    print(pd.DataFrame(rows).round(4).to_string(index=False))


def recovery():
    found = {
        method: gng.recover(
            ["adaptive-bayesian"], "guitartmasip2012", n_studies=4, config={"fit": {"method": method}}
        )
        for method in ("em", "ml")
    }
    table = pd.DataFrame(
        {method: result.parameters.set_index("parameter")["r"] for method, result in found.items()}
    )
    print(
        table.assign(em_coverage=found["em"].parameters["coverage"].to_numpy()).round(2),
        table.mean().round(2),
        sep="\n",
    )
    check("Mean correlation of em minus that of ml", table["em"].mean() - table["ml"].mean(), at_least=0)


if __name__ == "__main__":
    {"mcmc": mcmc, "joint": joint, "left-out": left_out, "recovery": recovery}[sys.argv[1]]()
