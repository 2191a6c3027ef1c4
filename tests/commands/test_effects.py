import pandas as pd
import pytest

import gng_neuro as gng
from gng_neuro.runtime.simulated_study import write_study
from tests.cohorts import two_sessions
from tests.commands.studies import QUICK, unlisted
from tests.effect_studies import POPULATION, simulate_study


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"subject": str})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    trials = simulate_study((15, 15), {"go_bias": {"group": 1.5}}, trials_per_cue=30)
    trials[["subject", "group"]].drop_duplicates().to_csv(folder / "people.csv", index=False)
    trials.drop(columns="group").to_csv(folder / "trials.csv", index=False)
    return folder


def test_one_command_answers_the_question(files, cli, tmp_path, caplog):
    asked = ["--effect", "group", "--covariates", files / "people.csv", "--min-accuracy", 0.6]
    status, printed = cli("fit", files / "trials.csv", "--model", "rl", *asked, "--out", tmp_path)
    assert status == 0, printed
    trials = gng.read_trials(files / "trials.csv")
    accuracy = trials.groupby("subject")["accuracy"].mean()
    assert set(read(tmp_path / "excluded.tsv")["subject"]) == set(accuracy.index[accuracy < 0.6])
    effects = read(tmp_path / "effects.tsv").set_index("parameter")
    assert effects["converged"].all()
    assert effects["n"].unique().tolist() == [(accuracy >= 0.6).sum()]
    assert effects.index[effects["p_corrected"] < 0.05].tolist() == ["go_bias"]
    assert "the Go bias was higher for group patient than for control" in caplog.text
    assert (
        "the Go bias was higher for group patient than for control" in (tmp_path / "report.html").read_text()
    )
    assert (tmp_path / "figures/effect_go_bias_group.svg").is_file()
    assert "valence:group" in set(read(tmp_path / "behaviour_tests.tsv")["term"])
    assert gng.load_settings(tmp_path / "settings.toml").effects == ["group"]
    assert not unlisted(tmp_path)


@pytest.mark.parametrize(
    ("formula", "message"), [("grup", "Did you mean 'group'"), ("go_bais ~ group", "Did you mean 'go_bias'")]
)
def test_a_bad_effect_is_refused_before_anything_is_written(formula, message, files, cli, tmp_path):
    asked = ["--effect", formula, "--covariates", files / "people.csv"]
    status, printed = cli("fit", files / "trials.csv", *asked, "--out", tmp_path / "out")
    assert (status, message in printed) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_signal_can_feed_a_parameter_and_is_then_not_tested_against_that_model(tmp_path):
    write_study(tmp_path / "study", n_participants=6, trials_per_cue=12, datatypes=["eeg"])
    settings = QUICK | {"effects": ["lapse ~ theta"], "fit": QUICK["fit"] | {"max_iterations": 20}}
    result = gng.run(tmp_path / "study", tmp_path / "out", config=settings, n_jobs=1)
    assert result.table("effects")[["parameter", "term"]].to_numpy().tolist() == [["lapse", "theta"]]
    assert "theta" not in set(result.table("tests")["analysis"])
    assert "theta feeds rw" in (tmp_path / "out/report.html").read_text()


def test_retest_states_a_group_difference(tmp_path):
    parts = []
    for seed, (group, go_bias) in enumerate({"control": -0.5, "patient": 1.5}.items()):
        population = list((POPULATION | {"go_bias": (go_bias, 0.4)}).values())
        trials = two_sessions("rl", population, [0.5] * 5, 12, gng.Design(25), seed)[0]
        parts.append(trials.assign(subject=group + trials["subject"]))
    trials = pd.concat(parts)
    people = pd.DataFrame({"subject": trials["subject"].unique()}).assign(
        group=["control"] * 12 + ["patient"] * 12
    )
    settings = {"retest": {"model": "rl", "other_models": ["rl"]}}
    result = gng.retest(trials, tmp_path, settings, effects=["group * session"], covariates=people, n_jobs=2)
    effects = result.effects.set_index(["parameter", "term"])
    assert effects.loc[("go_bias", "group"), "estimate"] == pytest.approx(2, abs=0.5)
    assert effects.index[effects["p_corrected"] < 0.05].tolist() == [("go_bias", "group")]
    assert "the Go bias depended on group (patient minus control)" in (tmp_path / "report.html").read_text()


def test_load_lowers_the_learning_rate_in_real_data(data):
    trials = gng.read_trials(data / "designs/park2023.tsv")
    fit = gng.fit(trials, "rl", effects=["condition"], restart="condition", max_iterations=500)
    effects = fit.effects.set_index("parameter")
    assert effects.loc["learning_rate", "upper"] < 0 < effects.loc["lapse", "estimate"]
    # As NumPyro's NUTS has them. Chains that never jump between a participant's peaks miss these by half an SD.
    nuts = [-0.365, -0.525, 0.290, 0.699, 0.176]
    assert ((effects["estimate"] - nuts).abs() / effects["sd"]).max() < 0.25
