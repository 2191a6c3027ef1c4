import pytest

import gng_neuro as gng
from tests.workflows.studies import unlisted

PLANTED = [("theta", "top_minus_bottom", -1), ("ifg", "interaction", 1), ("vmpfc", "split", 1)]


@pytest.mark.parametrize("effect", [1, 0])
def test_demo_finds_what_was_planted_and_nothing_else(effect, tmp_path):
    result = gng.demo(tmp_path, effect=effect)
    assert not result.failures
    assert not unlisted(tmp_path)
    tests = result.table("tests").set_index(["analysis", "test"])
    for signal, test, sign in PLANTED:
        row = tests.loc[signal, test]
        assert row["n"] >= 18
        assert (row["p"] < 0.01 and row["estimate"] * sign > 0) if effect else row["p"] > 0.05
    assert (
        result.table("trials")[["w", "theta", "ifg", "vmpfc", "ventral_striatum"]].notna().mean().min() > 0.9
    )
