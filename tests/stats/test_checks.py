import numpy as np
import pingouin
import pytest
from scipy import stats

import gng_neuro as gng
from gng_neuro.stats.confounds import confound_checks
from gng_neuro.stats.robustness import robustness


def test_confound_checks_agree_with_pandas_scipy_and_pingouin(table):
    table["v_pavlovian"] = (0.05 * table["x"] + table["y"]).mask(table["trial"] == 3)
    table.loc[table["subject"] == "00", "v_pavlovian"] = 0.1
    rival = table.assign(q_go=table["x"], q_nogo=3 * table["x"])
    checks = confound_checks(table, ["y"], "x", {"rl": rival}).set_index(["target", "regressor"])
    r = table[table["subject"] != "00"].groupby("subject").apply(lambda d: d["x"].corr(d["v_pavlovian"]))
    bf10 = pingouin.bayesfactor_ttest(stats.ttest_1samp(np.arctanh(r), 0).statistic, 11)
    wanted = [11, r.median(), stats.wilcoxon(r, method="approx").pvalue, 1 / float(bf10)]
    np.testing.assert_allclose(checks.loc["x", "v_pavlovian"], wanted, rtol=1e-6)
    assert checks.loc[("x", "q_go - q_nogo (rl)"), "median_r"] == pytest.approx(-1)
    assert checks.loc[("y", "v_pavlovian"), "bf01"] < 1e-6


def test_robustness_repeats_the_headline_and_shows_drift(table):
    trend = (table["trial"] / 50) ** 2
    table = table.assign(x=table["x"] + trend, y=table["y"] + trend)
    found = robustness({"a": table, "b": table.assign(x=-table["x"])}, "y", "x", "valence", n_bins=4, seed=5)
    assert len(found) == 2 * 5 * 2 * 3
    headline = gng.quantile_analysis(table, "y", "x", "valence", n_bins=4, seed=5).test()
    own = found.query("n_bins == 4 and test == 'top_minus_bottom'").set_index(["estimator", "drift_control"])
    assert own.loc[("a", "permutation"), "p"] == headline["p"] > 0.05
    assert own.loc[("a", "none"), "p"] == headline["p_uncontrolled"] < 1e-6
    assert abs(own.loc[("a", "quadratic"), "estimate"]) < 0.15
    assert own.loc[("b", "none"), "estimate"] < -1
