"""Gershman, Guitart-Masip & Cavanagh 2021, by the authors' method and by this package's default."""

from pathlib import Path

import pandas as pd

from gng_neuro.bids.folder import Folder
from gng_neuro.fitting.fit import fit
from gng_neuro.fitting.selection import random_effects
from gng_neuro.report.page import Section, Table, render
from gng_neuro.stats.bins import Binning
from gng_neuro.stats.contrasts import t_test
from gng_neuro.stats.quantiles import QuantileResult, go_bias_analysis, quantile_analysis
from gng_neuro.trials.schema import accuracy
from gng_neuro.workflows.quantiles import write_analyses
from gng_neuro.workflows.replicate.gershman_data import STORED_ORDER, STUDIES, download, load_study

PRINTED = {
    "eeg_pxp_adaptive": ">0.7",
    "eeg_go_bias_win_t": "2.41",
    "eeg_theta_w_t": "2.09",
    "fmri_pxp_adaptive": ">0.7",
    "fmri_go_bias_win_t": "3.96",
    "fmri_go_bias_avoid_first40_t": "3.63",
    "fmri_go_bias_avoid_last40_t": "2.24",
    "fmri_ifg_top_t": "3.91",
    "fmri_ifg_interaction_t": None,
    "fmri_vmpfc_w_t": "2.05",
    "fmri_vmpfc_valence_t": "3.46",
}
_MEANINGS = {
    "id": "Study, then quantity.",
    "paper": "As printed; the paper gives t without its sign.",
    "as_published": "From the authors' stored fits and their bins.",
    "default": "From this package's default: posterior means under em, and bins that cover all trials.",
}


def _avoid_go_bias_t(trials: pd.DataFrame) -> float:
    avoid = trials[trials["valence"] == "avoid"]
    means = accuracy(avoid).groupby([avoid["subject"], avoid["correct_action"]]).mean().unstack()
    return t_test((means["go"] - means["nogo"]).to_numpy())["t"]


def _claims(
    study: str, table: pd.DataFrame, evidence: pd.DataFrame, binning: Binning
) -> tuple[dict[str, float], dict[str, QuantileResult]]:
    splits = {"theta": None} if study == "eeg" else {"ifg": "correct_action", "vmpfc": "valence"}
    found = {
        name: quantile_analysis(table, name, split=split, binning=binning) for name, split in splits.items()
    }
    found["go_bias"] = go_bias_analysis(table, binning=binning)
    claims = {
        "pxp_adaptive": random_effects(evidence).loc["adaptive-bayesian", "pxp"],
        "go_bias_win_t": found["go_bias"].test("top_minus_bottom_win")["t"],
    }
    if study == "eeg":
        claims["theta_w_t"] = found["theta"].test()["t"]
    else:
        claims["go_bias_avoid_first40_t"] = _avoid_go_bias_t(table.groupby("subject").head(40))
        claims["go_bias_avoid_last40_t"] = _avoid_go_bias_t(table.groupby("subject").tail(40))
        claims["ifg_top_t"] = found["ifg"].test("split_top")["t"]
        claims["ifg_interaction_t"] = found["ifg"].test("interaction")["t"]
        claims["vmpfc_w_t"] = found["vmpfc"].test()["t"]
        claims["vmpfc_valence_t"] = found["vmpfc"].test("split")["t"]
    return {f"{study}_{name}": value for name, value in claims.items()}, found


def replicate(out: Path, data: Path | None, seed: int, n_jobs: int | None) -> pd.DataFrame:
    """Write the claims, figures and report, and return the claims."""
    source, folder = data or download(), Folder(out)
    columns: dict[str, dict[str, float]] = {"as_published": {}, "default": {}}
    analyses: dict[str, QuantileResult] = {}
    for name in STUDIES:
        study = load_study(source, name)
        fits = {model: fit(study.trials, model, seed=seed, n_jobs=n_jobs) for model in STORED_ORDER}
        evidence = pd.DataFrame({model: result.fits["log_evidence"] for model, result in fits.items()})
        methods: dict[str, tuple[pd.DataFrame, pd.DataFrame, Binning]] = {
            "as_published": (study.fits["adaptive-bayesian"].regressors(), -study.bic / 2, "authors"),
            "default": (fits["adaptive-bayesian"].regressors(), evidence, "full"),
        }
        for method, inputs in methods.items():
            values, found = _claims(name, *inputs)
            columns[method] |= values
            analyses |= {f"{name}_{signal}_{method}": result for signal, result in found.items()}
    claims = pd.DataFrame({"paper": PRINTED, **columns}).rename_axis("id").reset_index()
    folder.write_table("claims.tsv", claims, _MEANINGS)
    sections = [Section("Claims", [Table(claims)]), *write_analyses(analyses, folder, "")]
    folder.write_text("report.html", render("Gershman, Guitart-Masip & Cavanagh 2021", sections))
    return claims
