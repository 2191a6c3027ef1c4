import pytest

import gng_neuro as gng
from gng_neuro.report.findings import findings, quantile_methods
from gng_neuro.report.methods import REFERENCES, methods_section
from gng_neuro.stats.settings import QuantileSettings


@pytest.mark.parametrize(
    ("signal", "n_rows", "words"),
    [
        ("noise", 800, ["no reliable sign"]),
        ("noise + x", 800, ["was higher in the top", "goes beyond time on task"]),
        ("noise - x", 800, ["was lower in the top", "goes beyond time on task"]),
        ("noise + 3 * time", 800, ["was lower in the top", "cannot be told apart from time on task"]),
        ("noise + 9 * time + 0.7 * x", 800, ["lies above the -"]),
        ("noise + x", 240, ["too few participants"]),
        ("noise + x", 80, ["could not be tested"]),
    ],
)
def test_each_case_is_told_apart(table, signal, n_rows, words):
    (sentence,) = findings(gng.quantile_analysis(table.head(n_rows).eval(f"y = {signal}"), "y", "x"))
    assert all(word in sentence for word in words), sentence


def test_a_split_is_worded_in_its_direction(table):
    table["y"] = table["noise"] + (table["valence"] == "avoid") * (table["x"] + 4)
    _, split, interaction = findings(gng.quantile_analysis(table, "y", "x", "valence"))
    assert "lower on Win than on Avoid" in split
    assert "on Win trials, relative to Avoid trials, fell with x" in interaction


def test_methods_follow_the_settings_and_cite_what_they_use(table):
    def methods(rows, **options):
        result = gng.quantile_analysis(rows, "noise", "x", **options)
        sentences = quantile_methods(QuantileSettings(by="x", **options), [result], seed=7)
        return methods_section(sentences, {"numpy": "2.0"}).blocks

    text, references = methods(table, n_bins=3, binning="authors", covariates=["valence"])
    assert all(part in text for part in ["middle 3 of 5", "effects of valence", "seed 7", "numpy 2.0."])
    cited = ["Cousineau 2005", "Gershman et al. 2021", "Harris 2020", "Morey 2008"]
    assert references == [REFERENCES[name] for name in cited]
    text, _ = methods(table.head(160))
    assert "covered all trials" in text
    assert not any(part in text for part in ["permutations", "valence", "Gershman"])
