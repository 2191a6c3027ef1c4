import logging
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gng_neuro as gng
from gng_neuro.reading.frames import as_trials
from gng_neuro.reading.settings import TrialSettings
from gng_neuro.reading.sources import read_sources
from gng_neuro.reading.vocabulary import parse_condition
from gng_neuro.trials.summary import condition_summary

RT = "response_time"


def refused(table, message, **options):
    with pytest.raises(gng.InputError) as error:
        gng.read_trials(table, **options)
    assert re.search(message, error.value.text)
    assert not re.search(r"--[a-z]", str(error.value))  # Python's remedies are keywords


def notices(table, **options):
    return " ".join(read_sources(table, TrialSettings(**options)).notices)


def coded(column, go, nogo):
    return column.map({"go": go, "nogo": nogo})


@pytest.mark.parametrize(
    ("meaning", "names"),
    [
        (
            ("go", "win"),
            ["go_win", "Go to Win", "GW", "go2win", "win-go", "img/go_reward_1.png", "cue/go_win"],
        ),
        (("go", "avoid"), ["GAL", "GoAvoidLosing", "go_punish", "G2A", "Go to avoid losing"]),
        (("nogo", "win"), ["NGW", "No-Go to win", "reward_nogo"]),
        (("nogo", "avoid"), ["ngal", "nogo_punish", "NoGo to avoid punishment"]),
        ((None, None), ["1", "no_reward", "goal_kick", "window", "A"]),
    ],
)
def test_condition_names(meaning, names):
    assert {parse_condition(name) for name in names} == {meaning}


@pytest.mark.parametrize(("go", "nogo"), [(1, 2), (2, 1), (0, 1), ("f", None), (71, 0)])
def test_codes_are_settled_by_the_data_or_the_user_but_never_guessed(go, nogo, lab, same):
    right = lab["action"] == lab["correct_action"]
    lab["action"] = coded(lab["action"], go, nogo)
    same(gng.read_trials(lab))
    bare = lab.drop(columns=RT)
    same(gng.read_trials(bare.assign(acc=right)), RT)
    same(gng.read_trials(bare, go=go), RT)
    refused(bare, "--go")


def test_a_wrong_go_is_contradicted_by_each_kind_of_evidence(lab):
    right = lab["action"] == lab["correct_action"]
    lab["action"] = coded(lab["action"], 2, 1)
    refused(lab, "'response_time' does not fit the action", go=1)
    refused(lab.drop(columns=RT).assign(acc=right), "'acc' does not fit", go=1)
    refused(lab.drop(columns=RT), "correct actions bring worse outcomes", go=1)
    lab.loc[:79, "action"] = 3 - lab["action"]
    refused(lab, "every trial of participant 01", go=2)


def test_left_and_right_presses(lab, same):
    side = np.where(lab["action"] == "go", lab.index % 2 + 1, 0)
    same(gng.read_trials(lab.assign(action=np.array(["None", "left", "Right"])[side])))
    bare = lab.drop(columns=RT).assign(action=side)
    same(gng.read_trials(bare, go=[1, 2]), RT)
    refused(bare, "besides Go", go=1)


def test_a_gap_is_unknown_where_nogo_has_a_code(lab):
    lab["action"] = coded(lab["action"], 2, 1).mask(lab.index == 4)
    lab.loc[4, RT] = np.nan
    assert np.flatnonzero(gng.read_trials(lab)["action"].isna()).tolist() == [4]
    lab.loc[4, "action"] = 9
    refused(lab, "line 5.*--map action:")
    assert gng.read_trials(lab, values={"action": {"9": "n/a"}})["action"].isna().sum() == 1


def test_go_and_gaps_is_ambiguous(lab, same):
    lab["action"] = coded(lab["action"], "go", None)
    refused(lab, "--map action:n/a=nogo")
    same(gng.read_trials(lab, values={"action": {"n/a": "nogo"}}))


def test_the_required_action_is_never_taken_for_the_one_made(lab, truth, same):
    lab = lab.rename(columns={"action": "choice", "correct_action": "action"})
    same(as_trials(lab))
    refused(lab.rename(columns={"choice": "what"}).drop(columns=RT), "looks like the required action")
    same(as_trials(truth.assign(choice=truth["action"], action=truth["correct_action"])))


@pytest.mark.parametrize("absent", [np.nan, 0, -1, 1000])
def test_response_times_in_milliseconds_with_any_mark_for_none(absent, lab, same):
    lab[RT] = (lab[RT] * 1000).fillna(absent)
    same(gng.read_trials(lab))
    same(gng.read_trials(lab.drop(columns="action"), columns={"action": RT}))


def test_units_are_stated_named_or_refused_when_mixed(lab, same):
    assert gng.read_trials(lab, units={RT: "ms"})[RT].max() == lab[RT].max() / 1000
    assert gng.read_trials(lab.rename(columns={RT: "RT (ms)"}))[RT].max() == lab[RT].max() / 1000
    assert gng.read_trials(lab.assign(onset=lab["trial"] * 5000))["onset"][1] == 10
    lab.loc[160:, RT] *= 1000
    refused(lab, "line 161.*milliseconds for others")


@pytest.mark.parametrize(
    "values",
    [
        (10, 1, -1, -10),
        ("£0.50", "£0.00", "£0.00", "-£0.50"),
        ("0,1 €", "0 €", "0 €", "−0,1 €"),
        ("Win", "nothing", "neutral", "LOSS"),
        (1, 0, 1, 0),
        (1, 0, 0, 1),
        (1, -1, 1, -1),
    ],
)
def test_outcomes_are_better_and_worse_within_each_valence(values, lab, same):
    place = np.where(lab["valence"] == "win", 1, 2) - lab["outcome"].astype(int)
    same(gng.read_trials(lab.assign(outcome=[values[index] for index in place])))


def test_outcomes_that_cannot_be_settled(lab, same):
    refused(lab.assign(outcome=lab.groupby("subject")["outcome"].cumsum()), "looks like a running total")
    refused(lab.assign(outcome=lab["outcome"].mask(lab.index == 7, 99)), "line 8.*here it is 99")
    refused(
        lab.assign(valence=lab["valence"].map({"win": "avoid", "avoid": "win"})), "win cue brings the loss"
    )
    unsigned = lab.assign(outcome=lab["outcome"].abs()).drop(columns="correct_action")
    refused(unsigned, "--loss")
    same(gng.read_trials(unsigned, loss=1), "correct_action")
    refused(unsigned.drop(columns="valence"), "no outcome is negative")


def test_conditions_from_names_settings_or_data(lab, same):
    right = (lab["action"] == lab["correct_action"]).astype(int)
    bare = lab.drop(columns=["valence", "correct_action"])
    same(gng.read_trials(bare.assign(Trial_Type=lab["correct_action"] + " to " + lab["valence"])))
    same(gng.read_trials(bare, cues={"A": "gw", "B": "gal", "C": "ngw", "*": "ngal"}))
    same(gng.read_trials(bare.assign(correct=right)))
    same(gng.read_trials(lab.assign(valence=lab["valence"].map({"win": 0, "avoid": 1}))))
    same(gng.read_trials(lab.drop(columns="cue")), "cue")
    assert gng.read_trials(bare)["correct_action"].isna().all()
    # A column that marks the better outcome is not accuracy, whatever it is called.
    better = lab["outcome"] + (lab["valence"] == "avoid")
    assert gng.read_trials(bare.assign(correct=better))["correct_action"].isna().all()
    refused(lab.assign(condition="go_win"), "by 'valence', but win by 'condition'")


def test_valence_of_a_cue_that_only_brought_zero(lab):
    bare = lab.drop(columns=["valence", "correct_action"])
    bare.loc[(bare["subject"] == "01") & (bare["cue"] == "B"), "outcome"] = 0
    assert gng.read_trials(bare)["valence"].equals(lab["valence"])
    bare.loc[160:, "cue"] = bare["cue"].replace({"A": "B", "B": "A"})
    refused(bare, "cue B brings participant 01 neither gain nor loss")


def test_a_reversal_is_kept_and_named(lab):
    late = (lab["cue"] == "A") & (lab["trial"] > 60)
    lab.loc[late, "correct_action"] = "nogo"
    assert gng.read_trials(lab)["correct_action"].equals(lab["correct_action"])
    assert "condition of cue A changes" in notices(lab)


def test_rows_and_participants(lab, same):
    practice = pd.concat([lab[:5].assign(phase="Practice"), lab.assign(phase="main")])
    same(gng.read_trials(practice))
    refused(practice.replace("Practice", "first"), "line 6: participant 01 has trial 1 twice")
    same(gng.read_trials(practice, drop={"Phase": "practice"}))
    same(gng.read_trials(practice, select={"phase": "main"}))
    refused(practice, "no row has test", select={"phase": "test"})
    assert "practice trials ('phase') show cues of the task" in notices(practice)
    same(gng.read_trials(pd.concat([pd.DataFrame({"subject": ["01"], "cue": "welcome"}), lab])))
    same(gng.read_trials(lab.assign(block=(lab["trial"] - 1) // 8, trial=(lab["trial"] - 1) % 8)))
    refused(lab.assign(subject=lab["subject"].mask(lab.index == 200, "na")), "line 201.*only in letter case")
    refused(
        lab.assign(session=pd.Series("1", lab.index).mask(lab.index == 3)), "line 4: the session is missing"
    )

    reading = read_sources(lab, TrialSettings(exclude=["sub-010"]))
    assert reading.trials["subject"].unique().tolist() == ["01", "NA"]
    assert "Excluded as asked: 010." in reading.decisions
    refused(lab, "no participant '1' to exclude. Did you mean '01'", exclude=1)


def test_odd_participants_are_flagged_and_kept(lab):
    lab = lab.drop(columns=RT)[:170]
    lab.loc[:79, "action"], lab.loc[80:159, "action"] = "go", "nogo"
    assert len(gng.read_trials(lab)) == 170
    for flag in ["Always pressed: 01.", "Never pressed: 010.", "fewer trials than others: NA with 10."]:
        assert flag in notices(lab)


def test_summary_by_hand():
    table = {"subject": "a", "cue": ["gw", "gw", "gw", "ngal"], "action": ["go", "nogo", None, "nogo"]}
    summary = condition_summary(as_trials(pd.DataFrame(table | {"outcome": [1, 0, 0, 0]})))
    assert summary.fillna(-1).to_numpy().tolist() == [
        ["Go to win", 1, 3, 0.5, 0.5, 1, 0],
        ["NoGo to avoid", 1, 1, 0, 1, 1, -1],
    ]


def test_a_trial_table_comes_back_unchanged_but_is_still_checked(truth):
    table = truth.sample(frac=1, random_state=0).assign(response="left", note="007").reset_index(drop=True)
    pd.testing.assert_frame_equal(as_trials(table).drop(columns=["accuracy", "congruency"]), table)
    with pytest.raises(gng.InputError, match="twice"):
        as_trials(pd.concat([truth, truth[:1]]))
    with pytest.raises(gng.InputError, match="here it is 5"):
        as_trials(truth.assign(outcome=truth["outcome"].mask(truth.index == 0, 5)))


@settings(max_examples=20)
@given(
    names=st.lists(st.text('xyzé 07_,;"', min_size=1, max_size=5), min_size=4, max_size=4, unique=True),
    separator=st.sampled_from(",;\t"),
    seed=st.integers(0, 999),
)
def test_cue_names_order_and_saving_change_no_result(names, separator, seed, truth, tmp_path_factory):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("table") / "trials.csv"
    table = truth.drop(columns=["valence", "correct_action"]).assign(
        cue=truth["cue"].map({old: f"<{new}>" for old, new in zip("ABCD", names, strict=True)}),
        action=coded(truth["action"], *rng.permutation(3)[:2]),
        accuracy=truth["action"] == truth["correct_action"],
    )
    table = table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]
    table.to_csv(path, sep=separator, decimal="," if separator == ";" else ".", index=False)
    trials = gng.read_trials(path)
    pd.testing.assert_frame_equal(as_trials(trials), trials)
    names = truth.columns.drop("cue")
    pd.testing.assert_frame_equal(trials[names], truth.loc[table.index, names].reset_index(drop=True))
    parameters = {"sensitivity": 2, "learning_rate": 0.3, "pavlovian_bias": 0.5, "lapse": 0.1, "go_bias": 0.2}
    found, wanted = (gng.evaluate(rows, "rl", parameters).fits["log_likelihood"] for rows in (trials, truth))
    assert found.tolist() == wanted.tolist()


def test_a_condition_does_not_stand_for_two_cues(lab):
    table = lab.drop(columns="cue").assign(shape=lab["cue"] + (lab.index % 2).astype(str))
    refused(table, "--column cue=shape")


def test_columns_that_would_mislead(lab):
    refused(lab.drop(columns="subject").assign(id=lab.index), "'id' differs in every row")
    refused(lab.assign(outcome=lab["outcome"].clip(lower=0)), "always 0 after avoid cues")
    refused(lab.assign(action="go"), "'response_time' does not fit the action")
    timed = lab.assign(onset=lab["trial"] * 5.0).drop(columns="trial").sort_values(["subject", "cue"])
    refused(timed, "order of the trials is unclear")
    assert "sorted by cue" in notices(timed.drop(columns="onset"))


def test_a_press_of_the_wrong_key_does_not_make_a_nogo_cue(lab, same):
    key = np.where(lab["action"] == "go", np.where(lab.index % 3, 97, 101), 0)
    right = np.where(lab["correct_action"] == "go", key == 97, key == 0)
    table = lab.drop(columns=["action", "correct_action"]).assign(response=key, ACC=right)
    same(gng.read_trials(table))
    same(gng.read_trials(table.assign(reqAction=coded(lab["correct_action"], 1, 0))))


def test_psychopy_and_eprime_names(lab, same):
    keys = lab.drop(columns=["action", RT]).assign(**{"Probe.RESP": coded(lab["action"], "{SPACE}", "")})
    same(gng.read_trials(keys.assign(**{"Probe.RT": (lab[RT] * 1000).fillna(0)})))
    same(gng.read_trials(keys.assign(**{"welcome.keys": None, "Probe.RT": lab[RT]})))


def test_dataframes_with_labels_in_the_index_or_lists_of_keys(lab, same):
    keys = [["space"] if action == "go" else [] for action in lab["action"]]
    same(gng.read_trials(lab.assign(action=keys, log=keys).set_index(["subject", "trial"])))
    shuffled = lab.sample(frac=1, random_state=0)
    assert as_trials(shuffled.set_index("trial"))["trial"].tolist() == shuffled["trial"].tolist()


@pytest.mark.parametrize("number", [1, 1.0])  # labels as pandas reads them; the second needs the reader
def test_a_table_with_the_schemas_columns_is_not_read_from_look_alikes(lab, same, caplog, number):
    other = coded(lab["action"], "nogo", "go")
    trials = as_trials(lab.assign(subject=lab.index // 80 + number, choice=other, wave=lab.index % 2))
    same(trials, "subject")
    assert trials["subject"].unique().tolist() == ["1", "2", "3"]
    assert "'wave' is not taken for the session" in caplog.text


def test_any_other_table_warns_how_it_was_read(lab, caplog):
    as_trials(lab.rename(columns={"action": "choice"}))
    assert [record.levelno for record in caplog.records if "action from 'choice'" in record.message] == [
        logging.WARNING
    ]


def test_accuracy_and_congruency_by_hand():
    table = {
        "valence": ["win", "avoid", "win", "avoid", "win", "win"],
        "correct_action": ["go", "go", "nogo", "nogo", None, "go"],
        "action": ["go", "nogo", "go", "nogo", "go", None],
    }
    trials = as_trials(
        pd.DataFrame(table).assign(subject="1", cue=list("abcdea"), outcome=0, congruency="mine")
    )
    assert trials["accuracy"].fillna(-1).tolist() == [1, 0, 0, 1, -1, -1]
    assert trials["congruency"].str[:3].fillna("").tolist() == ["con", "inc", "inc", "con", "", "con"]
    assert set(trials["source_congruency"]) == {"mine"}
