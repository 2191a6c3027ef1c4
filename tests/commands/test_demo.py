import gng_neuro as gng
from gng_neuro.runtime.simulated_study import write_study
from tests.commands.studies import unlisted

PLANTED = [("theta", "top_minus_bottom", -1), ("ifg", "interaction", 1), ("vmpfc", "split", 1)]


def checked_tables(result):
    """The tests on signals and the effects on parameters, of a run that must be whole."""
    assert not result.failures
    assert not unlisted(result.out)
    page = (result.out / "report.html").read_text()
    assert all(name in page for name in ["Gramfort A", "Abraham A", "Esteban O"])
    assert (
        result.table("trials")[["w", "theta", "ifg", "vmpfc", "ventral_striatum"]].notna().mean().min() > 0.9
    )
    tests = result.table("tests").set_index(["analysis", "test"])
    assert all(tests.loc[(signal, test), "n"] >= 18 for signal, test, _ in PLANTED)
    effects = result.table("effects").query("model == 'adaptive-bayesian'").set_index("parameter")
    assert effects["converged"].all()
    return tests, effects


def test_demo_finds_what_was_planted_and_nothing_else(tmp_path):
    tests, effects = checked_tables(gng.demo(tmp_path))
    for signal, test, sign in PLANTED:
        row = tests.loc[signal, test]
        assert row["p_corrected"] < 0.01
        assert row["net"] * sign > 0
    # Since w is positive, the planted interaction also raises IFG's mean response to NoGo cues.
    true = {("ifg", "split"), *(planted[:2] for planted in PLANTED)}
    assert set(tests.index[tests["p_corrected"] < 0.05]) <= true
    assert effects.index[effects["p_corrected"] < 0.05].tolist() == ["inverse_temperature"]
    assert effects.loc["inverse_temperature", "lower"] < -0.8 < effects.loc["inverse_temperature", "upper"]


def test_nothing_is_found_where_nothing_was_planted(tmp_path):
    write_study(tmp_path / "study", effect=0)
    config = {
        "effects": ["group"],
        "fit": {"models": ["adaptive-bayesian"]},
        "quantiles": {"robustness": False},
    }
    tests, effects = checked_tables(gng.run(tmp_path / "study", tmp_path / "out", config=config))
    assert all(tests.loc[(signal, test), "p"] > 0.05 for signal, test, _ in PLANTED)
    assert tests["p_corrected"].min() >= 0.05
    assert effects["p_corrected"].min() >= 0.05
    assert effects.loc["inverse_temperature", "lower"] < 0 < effects.loc["inverse_temperature", "upper"]
