import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import gng_neuro as gng
from gng_neuro.fitting.methods.diagnostics import tail_p
from gng_neuro.fitting.methods.hierarchy import build_hierarchy
from gng_neuro.fitting.methods.pools import sweep
from gng_neuro.models.engine.program import build_program, log_likelihoods
from tests.cohorts import two_sessions

# With one free parameter, the whole hierarchy can be integrated on a grid.
MODEL = gng.get_model("rw-go-bias").variant("bias-only", sensitivity=3.0, learning_rate=0.2, lapse=0.1)
GRID = np.linspace(-8, 8, 321)


def likelihoods(sequences):
    program = build_program(MODEL)
    return special.softmax(
        [log_likelihoods(program, sequences[i], 4, GRID[None]) for i in range(len(sequences))], axis=1
    )


@pytest.mark.parametrize(("spread", "n"), [(0.05, 12), (1.0, 12), (0.6, 200)])
def test_group_level_equals_quadrature(spread, n):
    biases = np.random.default_rng(0).normal(0.5, spread, n)
    trials = gng.simulate(MODEL, gng.Design(8), n_participants=n, parameters={"go_bias": biases}).trials
    result = gng.fit(trials, MODEL, method="mcmc")
    mean, sd = np.meshgrid(np.linspace(-2, 3, 101), np.arange(0.0125, 4, 0.025))
    priors = special.softmax(stats.norm.logpdf(GRID[:, None, None], mean, sd), axis=0)
    evidence = np.log(np.tensordot(likelihoods(result.sequences), priors, 1)).sum(axis=0)
    posterior = special.softmax(evidence - (mean**2 + sd**2) / (2 * 1.5**2))
    assert result.converged
    for name, values in {"mean": mean, "sd": sd}.items():
        wanted = (posterior * values).sum()
        scale = np.sqrt((posterior * (values - wanted) ** 2).sum())
        assert result.group[name][0] == pytest.approx(
            wanted, abs=4 * scale / np.sqrt(result.group[f"{name}_ess_bulk"][0])
        )
        assert result.chains[f"group_{name}"].std() == pytest.approx(scale, rel=0.08)


def test_joint_correlation_equals_importance_sampling_of_the_hyperprior():
    trials, _ = two_sessions(MODEL, [(0.5, 1.0)], [0.6], 14, gng.Design(8), seed=0)
    trials = trials[(trials["subject"] > "02") | (trials["session"] == "pre")]
    joint = gng.fit_jointly(trials, MODEL)
    sequences = gng.evaluate(trials, MODEL, {"go_bias": 0}).sequences
    curves = dict(zip(map(tuple, sequences.learners.to_numpy()), likelihoods(sequences), strict=True))

    # A wide box holds the posterior; each participant's two values are integrated by Gauss-Hermite quadrature.
    box = stats.qmc.scale(
        stats.qmc.Sobol(5, rng=0).random(2**13), [-1, -1, 0.2, 0.2, -1], [2.2, 2.2, 2.6, 2.6, 1]
    )
    (m1, m2, s1, s2, rho), z = box.T[..., None, None], np.linspace(-4, 4, 25)
    weights = np.outer(*[special.softmax(-(z**2) / 2)] * 2)
    first, second = m1 + s1 * z[:, None], m2 + s2 * (rho * z[:, None] + np.sqrt(1 - rho**2) * z)
    score = -(box[:, :4] ** 2).sum(axis=1) / (2 * 1.5**2)
    for subject in trials["subject"].unique():
        later = np.interp(second, GRID, curves[subject, "post"]) if (subject, "post") in curves else 1.0
        score += np.log((np.interp(first, GRID, curves[subject, "pre"]) * later * weights).sum(axis=(1, 2)))
    posterior = special.softmax(score)
    wanted = posterior @ box[:, 4]
    assert joint.reliability["n"][0] == 12
    assert joint.reliability["estimate"][0] == pytest.approx(wanted, abs=0.035)
    assert joint.chains["correlation"][..., 0, 1].std() == pytest.approx(
        np.sqrt(posterior @ (box[:, 4] - wanted) ** 2), rel=0.12
    )
    assert joint.change["estimate"][0] == pytest.approx(posterior @ (box[:, 1] - box[:, 0]), abs=0.05)


def test_without_data_four_sessions_give_back_the_uniform_correlation_prior():

    blank = gng.simulate(MODEL, gng.Design(1), n_participants=6).trials.assign(action=None)
    joint = gng.fit_jointly(pd.concat(blank.assign(session=s) for s in "abcd"), MODEL)
    # Uniform over 4 x 4 correlation matrices, each entry has mean 0 and variance 1 / 5.
    entries = joint.chains["correlation"][:, :, 0][..., *np.triu_indices(4, 1)]
    np.testing.assert_allclose(entries.mean(axis=(0, 1)), 0, atol=0.06)
    np.testing.assert_allclose(entries.var(axis=(0, 1)), 0.2, atol=0.03)
    np.testing.assert_allclose(joint.chains["sd"].mean(axis=(0, 1, 2)), 1.5 * np.sqrt(2 / np.pi), atol=0.15)


def test_more_sessions_than_participants_are_refused():
    trials = gng.simulate(MODEL, gng.Design(1), n_participants=5).trials
    with pytest.raises(gng.InputError, match="5 participants cannot show how 6 sessions"):
        gng.fit_jointly(pd.concat(trials.assign(session=s) for s in "abcdef"), MODEL)


def test_the_ratio_of_two_groups_sds_equals_quadrature():
    rng = np.random.default_rng(0)
    coded = np.repeat([-0.5, 0.5], [9, 5])
    values = rng.normal(0, np.exp(coded))
    hierarchy = build_hierarchy(
        np.array([[0.0, 1.0]]), np.ones((1, 14)), widths=np.zeros((1, 1)), groups=coded[None]
    )
    hyper = np.zeros((1, 3))
    held = np.stack([values, 0 * values])[None].astype(np.float32)
    draws = []
    for _ in range(5000):  # a pool of copies leaves only the group level to move
        sweep(hierarchy, held[None].copy(), np.ones((1, 14), bool), hyper, held, 8, rng)
        draws.append([np.exp(hyper[0, 1]), hyper[0, 2]])

    sd, ratio = np.meshgrid(np.linspace(0.01, 4, 400), np.linspace(-3, 3, 301))
    likelihood = stats.norm.logpdf(values, 0, sd[..., None] * np.exp(ratio[..., None] * coded)).sum(axis=-1)
    posterior = special.softmax(likelihood - sd**2 / 2 - (ratio / 0.5) ** 2 / 2)
    wanted = [(posterior * sd).sum(), (posterior * ratio).sum()]
    np.testing.assert_allclose(np.mean(draws, axis=0), wanted, atol=0.015)


def test_learners_stay_independent_in_a_small_pool():
    rng = np.random.default_rng(0)
    n = 4000
    hierarchy = build_hierarchy(np.array([[0.0, 1.0]]), np.ones((1, n)))
    variances = []
    for _ in range(200):  # with no data the posterior is the prior, N(0, 1), and the proposal is N(0, 2)
        values = rng.normal(size=(3, n)) * [[1], [2], [2]]
        pool = np.stack([values, values**2 / 8], axis=1)[:, None].astype(np.float32)
        sweep(hierarchy, pool[1:], np.ones((1, n), bool), np.zeros((1, 2)), pool[0], 1, rng)
        variances.append(pool[0, 0, 0].var())
    assert np.mean(variances) == pytest.approx(1, abs=0.006)
    assert np.std(variances) == pytest.approx(np.sqrt(2 / n), rel=0.15)


def test_diagnostics_and_export(simulated):
    import arviz_stats

    two = simulated.assign(session=np.where(simulated["subject"] > "06", "b", "a"))
    result = gng.fit(two, "rw", method="mcmc")
    posterior = result.to_arviz()["posterior"]
    assert posterior["group_sd"].shape[2:] == (2, 3)
    assert posterior["learner"][11] == "12 b"
    own = result.parameters.query("parameter == 'learning_rate'")
    np.testing.assert_allclose(
        special.logit(posterior["learning_rate"]).mean(["chain", "draw"]), own["transformed"], atol=1e-3
    )
    assert float(arviz_stats.rhat(result.to_arviz())["group_mean"].max()) < 1.03
    assert (result.parameters["ess_tail"] > 50).all()
    assert not gng.fit(simulated, "rl", method="mcmc", max_iterations=10).converged


def test_tail_probabilities_have_no_floor():
    noise = stats.norm.ppf((np.arange(2000) + 0.5) / 2000).reshape(4, -1, 1)
    means = np.array([0, 1, -2, 3, -5])
    np.testing.assert_allclose(tail_p(noise + means), 2 * stats.norm.sf(abs(means)), rtol=0.2)
