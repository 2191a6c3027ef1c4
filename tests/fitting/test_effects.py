import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gng_neuro as gng
from gng_neuro.effects.coding import code_effects
from gng_neuro.fitting.effects import _is_close, participant_scores
from gng_neuro.psychometrics.planner import _noise, power
from tests.cohorts import two_sessions
from tests.effect_studies import FORMULA, POPULATION, simulate_study

PLANTED = {"group": 1.0, "condition": -0.8, "group:condition": 1.2, "signal": 0.4}


@pytest.fixture(scope="module")
def planted():
    trials = simulate_study((30, 30), {"go_bias": PLANTED}, seed=3)
    return trials, gng.fit(trials, "rl", effects=[FORMULA], max_iterations=200)


def test_planted_effects_come_back_on_their_own_parameter(planted):
    table = planted[1].effects.set_index(["parameter", "term"])
    own = table.loc["go_bias"]
    assert own["levels"].to_dict() == {
        "group": "patient minus control",
        "condition": "threat minus safe",
        "signal": "per SD",
        "group:condition": "patient minus control: threat minus safe",
    }
    for term, truth in PLANTED.items():
        assert own.loc[term, "estimate"] == pytest.approx(truth, abs=3 * own.loc[term, "sd"])
        assert own.loc[term, "sd"] < abs(truth) / 4
        assert own.loc[term, "p_corrected"] < 0.05
    assert (table.drop("go_bias", level=0)["p_corrected"] > 0.05).all()
    np.testing.assert_allclose(table["upper"] - table["lower"], 3.92 * table["sd"], rtol=0.1)


def test_own_estimates_come_from_a_prior_that_is_blind(planted):
    group = planted[1].group.set_index("parameter")
    assert len(group) == 15
    assert (group.filter(like="~", axis=0)["mean"] == 0).all()


def test_participants_scores_show_the_effect(planted):
    trials, fit = planted
    effects = code_effects(trials, [FORMULA])
    terms = {term.name: term for term in effects.terms}
    own = fit.estimates("transformed").set_index("subject")
    scores = participant_scores(fit, effects, "go_bias", terms["condition"])
    wide = scores.pivot(index="subject", columns="condition", values="score")
    np.testing.assert_allclose(wide["threat"] - wide["safe"], own["go_bias~condition[threat]"])
    slopes = participant_scores(fit, effects, "go_bias", terms["signal"]).set_index("subject")["score"]
    np.testing.assert_allclose(slopes, own["go_bias~signal[z]"], atol=1e-9)


def test_a_saved_fit_keeps_its_effects_and_slopes(planted, tmp_path):
    gng.save_fit(planted[1], tmp_path / "fit.npz")
    loaded = gng.load_fit(tmp_path / "fit.npz")
    pd.testing.assert_frame_equal(loaded.effects, planted[1].effects)
    assert loaded.model.parameter_names == planted[1].model.parameter_names


def test_false_positives_stay_rare_in_small_unequal_groups():
    """A quick version of benchmarks/effects_calibration.py: 100 tests, of which about 5 should be significant."""
    studies = (simulate_study((14, 7), {}, wider=1.8, trials_per_cue=20, seed=seed) for seed in range(20))
    tables = [gng.fit(trials, "rl", effects=["group"], max_iterations=30).effects for trials in studies]
    table = pd.concat(tables)
    assert (table["p"] < 0.05).mean() <= 0.1
    assert 0.7 < (table["estimate"] / table["sd"]).std() < 1.2


def test_a_restricted_effect_has_only_its_parameter(simulated):
    people = pd.DataFrame({"subject": simulated["subject"].unique(), "dose": ["a", "b", "c"] * 4})
    table = gng.fit(simulated, "rw", effects=["lapse ~ dose"], covariates=people, max_iterations=20).effects
    assert table[["parameter", "levels"]].to_numpy().tolist() == [
        ["lapse", "all levels"],
        ["lapse", "b minus a"],
        ["lapse", "c minus a"],
    ]
    assert (table["p_corrected"] >= table["p"].iloc[0]).all()
    with pytest.raises(gng.InputError, match="Did you mean 'lapse'"):
        gng.fit(simulated, "rw", effects=["laps ~ dose"], covariates=people)


def test_paired_tests_on_unchanged_people_are_calibrated():
    statistics = []
    for seed in range(10):
        trials = two_sessions("rl", list(POPULATION.values()), np.ones(5), 20, gng.Design(20), seed)[0]
        fit = gng.fit(trials, "rl", seed=seed)
        wide = fit.estimates("transformed").set_index(["session", "subject"])
        statistics += list(stats.ttest_rel(wide.loc["pre"], wide.loc["post"]).statistic)
    assert not fit.has_prior_per_session
    assert np.std(statistics) < 1.35


def test_a_prior_per_session_equals_fitting_each_alone_and_is_charged_for():
    trials = two_sessions("rl", list(POPULATION.values()), np.ones(5), 12, gng.Design(20), 0)[0]
    each = gng.fit(trials, "rl", prior_per_session=True)
    alone = gng.fit(trials[trials["session"] == "post"], "rl")
    np.testing.assert_allclose(each.group.query("session == 'post'")["mean"], alone.group["mean"])
    np.testing.assert_allclose(
        each.parameters.query("session == 'post'")["estimate"], alone.parameters["estimate"]
    )
    for fit, penalty in [(each, 2 * 10 * np.log(960)), (gng.fit(trials, "rl"), 10 * np.log(1920))]:
        assert gng.compare([fit])["ibic"].sum() == pytest.approx(-2 * fit.log_evidence + penalty)


def test_power_without_estimation_noise_is_that_of_a_t_test():
    """Cohen's tables: d = 0.5 needs 64 per group, or 34 pairs, for a power of 0.80."""
    true = np.random.default_rng(0).normal(size=(20_000, 2))
    shrunk_and_mixed = pd.DataFrame(true @ [[0.5, 0.2], [0.1, 0.3]])
    noise = _noise(true, shrunk_and_mixed, shrunk_and_mixed)
    plan = pd.DataFrame({"noise_between": noise, "noise_within": noise})
    np.testing.assert_allclose(power(plan, 0.5, 128, "between"), 0.80, atol=0.015)
    np.testing.assert_allclose(power(plan, 0.5, 34, "within"), 0.81, atol=0.015)


@pytest.mark.parametrize(
    ("p", "ess", "wanted"), [(0.013, 700, True), (0.013, 1e5, False), (0.3, 700, False), (0, 700, False)]
)
def test_chains_run_on_where_the_seed_could_decide_a_claim(p, ess, wanted):
    table = pd.DataFrame({"p": [p], "p_corrected": [min(5 * p, 1)], "ess_tail": [ess]})
    assert _is_close(table) == wanted
