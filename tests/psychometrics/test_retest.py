import numpy as np
import pandas as pd
import pytest

import gng_neuro as gng
from gng_neuro.commands.papers.moutoussis2018 import stored_fits
from gng_neuro.commands.papers.moutoussis_claims import claims_from
from gng_neuro.commands.retest import read_covariates
from gng_neuro.psychometrics.measures import measure_table, session_order
from gng_neuro.psychometrics.performance import pavlovian_index
from gng_neuro.psychometrics.retest import common_prior_measures
from tests.cohorts import two_sessions
from tests.commands.studies import unlisted

POPULATION = [(1.8, 0.7), (-1.2, 1.0), (-2.5, 0.5), (0.3, 0.8)]


def test_retest_recovers_planted_reliability_change_and_covariate(tmp_path):
    trials, true = two_sessions(
        "rw-go-bias", POPULATION, [0.8, 0.8, 0.5, 0.0], 150, gng.Design(20), 0, shift=[0, 0, 0, -0.6]
    )
    trials = trials[(trials["subject"] > "020") | (trials["session"] == "pre")]
    iq = true[0, :, 0] + np.random.default_rng(0).normal(0, 0.7, 150)
    covariates = pd.DataFrame(
        {"participant_id": "sub-" + trials["subject"].unique(), "iq": iq, "arm": ["a", "b"] * 75}
    )
    config = {"retest": {"model": "rw-go-bias", "other_models": ["rw"]}}
    result = gng.retest(trials, tmp_path, config, covariates=covariates.iloc[::-1], n_jobs=1)

    assert not unlisted(tmp_path)
    assert result.sessions == ["pre", "post"]
    assert result["attendance"]["n_dropped_out"].tolist() == [0, 20]
    table = pd.read_csv(tmp_path / "reliability.tsv", sep="\t").set_index(["method", "measure"])
    for name, truth in {"sensitivity": 0.8, "learning_rate": 0.8, "go_bias": 0.0}.items():
        assert table.loc[("joint", name), "lower"] < truth < table.loc[("joint", name), "upper"]
    assert table.loc[("spearman", "learning_rate"), "upper"] < 0.8
    assert (table["n"] == 130).all()
    for method in ("joint", "wilcoxon"):
        clear = result["change"].query(f"method == '{method}' and p_corrected < 0.05")
        assert clear.set_index("measure")["estimate"].filter(regex="sens|rate|bias").to_dict() == {
            "go_bias": pytest.approx(-0.6, abs=0.25)
        }
    effects = result["covariate_effects"].query("session == 'pre' and p_corrected < 0.05")
    assert effects[["measure", "covariate"]].to_numpy().tolist() == [["sensitivity", "iq"]]
    assert effects["estimate"].item() == pytest.approx(
        np.polyfit(iq / iq.std(), true[0, :, 0], 1)[0], abs=0.15
    )
    share = result["signal_share"].query("session == 'pre'").set_index("measure")["estimate"]
    recovered = result.measures.xs("pre", level="session")["go_bias"]
    assert share["go_bias"] == pytest.approx(np.corrcoef(recovered, true[0, :, 3])[0, 1] ** 2, abs=0.1)
    assert "mean Go bias fell" in (tmp_path / "report.html").read_text()


def test_one_prior_for_all_sessions_treats_identical_sessions_alike(simulated):
    # A second session with other people in it shifts that session's prior, but nobody who repeats has changed.
    eager = gng.simulate("rw-go-bias", gng.Design(20), parameters={"go_bias": 3.0}).trials
    later = pd.concat([simulated, eager.assign(subject="x" + eager["subject"])])
    separate = gng.fit(
        pd.concat([simulated.assign(session="1"), later.assign(session="2")]),
        "rw-go-bias",
        prior_per_session=True,
    )
    shifts = [
        table["go_bias"].unstack().dropna().diff(axis=1)["2"].mean()
        for table in (
            separate.estimates("transformed").set_index(["subject", "session"]),
            common_prior_measures(separate, 0, None),
        )
    ]
    assert abs(shifts[1]) < 0.01 < 0.05 < shifts[0]


def test_more_trials_promise_more_reliability(tmp_path):
    table = gng.plan("rw", [24, 240], stability=0.8, n_participants=50, out=tmp_path, n_jobs=1).set_index(
        ["measure", "n_trials"]
    )
    short, long = (table.loc[("learning_rate", count)] for count in (24, 240))
    assert short["estimate"] + 0.1 < long["estimate"] < 0.8 < long["in_silico"] + 0.2
    assert (tmp_path / "figures/plan.png").exists()


def test_one_session_and_unmatched_labels_are_named(simulated, tmp_path):
    with pytest.raises(gng.InputError, match="two or more sessions"):
        gng.retest(simulated, tmp_path)
    other = simulated.assign(session="2", subject="0" + simulated["subject"])
    with pytest.raises(gng.InputError, match=r"Unmatched labels: 01, .*Did you mean '001'"):
        gng.retest(pd.concat([simulated.assign(session="1"), other]), tmp_path)
    both = pd.concat([simulated.assign(session="1"), simulated.assign(session="2")])
    with pytest.raises(gng.InputError, match="'site' cannot be used, as it is constant"):
        gng.retest(
            both, tmp_path, covariates=pd.DataFrame({"subject": simulated["subject"].unique(), "site": 1})
        )


def test_the_papers_claims_follow_from_its_stored_fits(data, expected):
    folder = data / "moutoussis2018"
    trials = gng.read_trials(folder / "baseline", folder / "followup")
    index = pavlovian_index(trials).set_index(["subject", "session"])["pavlovian_index"]
    found = claims_from(
        stored_fits(folder / "authors_fits.tsv", index),
        read_covariates(folder / "participants.tsv", trials)[0],
        0,
    )
    for row in expected("moutoussis2018_claims").dropna(subset="as_published").itertuples():
        assert found[row.id] == pytest.approx(row.as_published, abs=row.tolerance), row.id


def test_replication_from_trial_folders_alone_says_what_it_left_out(data, tmp_path):
    people = sorted(path.name[:5] for path in (data / "moutoussis2018/followup").iterdir())[:25]
    for session in ("baseline", "followup"):
        (tmp_path / session).mkdir()
        for path in (data / "moutoussis2018" / session).iterdir():
            if path.name[:5] in people:
                (tmp_path / session / path.name).symlink_to(path)
    claims = gng.replicate("moutoussis2018", tmp_path / "out", tmp_path).set_index("id")
    assert 0.6 < claims.loc["left_out_probability_followup", "default"] < 0.85
    assert claims["as_published"].dropna().index.tolist() == ["retest_descriptive_index_rho"]
    assert "Left out for want of authors_fits.tsv" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "labels",
    [
        ["pretreatment", "posttreatment"],
        ["bl", "6m", "18m"],
        ["screening", "followup", "followup2"],
        ["T2", "T10"],
        ["a", "b"],
    ],
)
def test_labels_that_show_the_order_of_sessions(labels, simulated):
    assert session_order(pd.concat(simulated.assign(session=label) for label in labels[::-1])) == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["placebo", "drug"],
        ["6m", "1y"],
        ["pre", "scan"],
        ["11-2020", "03-2021"],
        ["112020", "032021"],
        ["day-7", "day-1"],
        ["0.5y", "1y", "1.5y"],
        ["1.25", "1.5"],
        ["15112020", "01022021"],
        ["daym7", "daym1"],
    ],
)
def test_other_labels_need_the_order_stated(labels, simulated):
    trials = pd.concat(simulated.assign(session=label) for label in labels)
    with pytest.raises(gng.InputError, match="sessions="):
        session_order(trials)
    assert session_order(trials, labels) == labels


def test_a_shorter_session_is_not_better_evidence(simulated):
    lengths = simulated["subject"].map({"01": 60, "02": 10}).fillna(80)
    chance = {"sensitivity": 0.0, "learning_rate": 0.5, "lapse": 0.0}
    fit = gng.evaluate(simulated[simulated["trial"] <= lengths], "rw", chance)
    fit.fits["log_evidence"] = fit.fits["log_likelihood"]
    evidence = measure_table(fit)["log_evidence"].tolist()
    assert evidence[:3] == pytest.approx([80 * np.log(0.5), np.nan, 80 * np.log(0.5)], nan_ok=True)


@pytest.mark.parametrize(
    "labels", [["2020-11", "2021-03"], ["20201115", "20210201"], ["visit-2", "Visit-10"]]
)
def test_dates_that_start_with_the_year_and_numbered_visits_are_certain(labels, simulated):
    assert session_order(pd.concat(simulated.assign(session=label) for label in labels[::-1])) == labels


def test_a_joint_fit_that_did_not_converge_warns_and_states_nothing(simulated, caplog, tmp_path):
    trials = pd.concat(simulated.assign(session=label) for label in "12")
    config = {"retest": {"model": "rw", "other_models": ["rw"]}, "fit": {"max_iterations": 10}}
    assert not gng.retest(trials, tmp_path, config, n_jobs=1).joint.converged
    assert "The joint fit of rw did not converge" in caplog.text
    page = (tmp_path / "report.html").read_text()
    assert "nothing is stated about true reliability" in page
    assert "correlations of the true parameters" not in page
