"""Moutoussis et al. 2018, from the authors' stored fits and by this package's default."""

import logging
from pathlib import Path

import pandas as pd

from gng_neuro.commands.fits import fit_models, left_out
from gng_neuro.commands.papers.moutoussis_claims import PRINTED, claims_from
from gng_neuro.commands.retest import psychometrics, read_covariates
from gng_neuro.errors import InputError
from gng_neuro.fitting.comparison import ModelComparison
from gng_neuro.models.catalog import get_model
from gng_neuro.psychometrics.clusters import find_clusters
from gng_neuro.psychometrics.columns import RETEST_COLUMNS
from gng_neuro.psychometrics.retest import Retest
from gng_neuro.psychometrics.validity import intercorrelations
from gng_neuro.reading.formats.tables import read_table, with_types
from gng_neuro.reading.sources import read_sources
from gng_neuro.report.models import models_part
from gng_neuro.report.part import Block, Chart, Part, Section, Table
from gng_neuro.report.retest import retest_part
from gng_neuro.runtime.destination import check_destination
from gng_neuro.runtime.drafts import drafting
from gng_neuro.runtime.publishing import publish_results
from gng_neuro.runtime.settings import Settings, load_settings
from gng_neuro.runtime.workers import Workers
from gng_neuro.trials.schema import LEARNER, require_columns
from gng_neuro.viz.psychometrics import plot_clusters, plot_index, plot_pairs

logger = logging.getLogger(__name__)
_SESSIONS = ["baseline", "followup"]
_SIX_PARAMETERS = ["valenced-learning", "valenced-sensitivity", "sensitivity-ratio"]
_MODELS = [*_SIX_PARAMETERS, *(f"{name}-forgetting" for name in _SIX_PARAMETERS)]
_MEANINGS = {
    "id": "The quantity.",
    "paper": "As printed.",
    "as_published": "Recomputed from the authors' stored fits, or from the trials where no fit is needed.",
    "default": "From this package's fits of separate sessions. The six-month trials are not available.",
}
_GUIDE = [
    "Figure 2: 'Six months', from the stored fits.",
    "Figure 3: 'Performance'. Figure 4: 'Models'. Figure 5: 'Left-out likelihood'. Figure 6: 'Descriptive index'.",
    "Figures 7 and 8 and Table 2: 'The authors' fits', and from this package's fits under 'Reliability', "
    "'Clusters' and 'Validity'.",
]


def stored_fits(path: Path, index: pd.Series) -> pd.DataFrame:
    """The authors' estimates on the transformed scale, with the descriptive `index`, by participant and session."""
    model = get_model(_MODELS[0])
    table = with_types(read_table(path), LEARNER)
    require_columns(table, [*LEARNER, *model.parameter_names, "log_evidence"], str(path))
    table = table.set_index(LEARNER)
    transformed = {
        parameter.name: parameter.to_transformed(table[parameter.name]) for parameter in model.parameters
    }
    return pd.DataFrame(transformed, table.index).assign(
        log_evidence=table["log_evidence"], pavlovian_index=index
    )


def _stored_part(stored: pd.DataFrame, seed: int) -> Part:
    meanings = dict.fromkeys(stored, "The authors' estimate, on the transformed scale.") | RETEST_COLUMNS

    def pairs(name: str, measures: list[str], later: str, caption: str) -> Block:
        shown = stored[measures]
        return Chart(name, plot_pairs(shown, "baseline", later, {}), caption, shown.reset_index(), meanings)

    evidence = stored["log_evidence"].unstack("session")
    clusters = find_clusters(evidence["baseline"], evidence["followup"], seed=seed)
    members = clusters.members
    figure = plot_clusters(clusters.members, *_SESSIONS)
    table2 = intercorrelations(stored[get_model(_MODELS[0]).parameter_names]).query("session == 'baseline'")
    blocks = [
        pairs(
            "figure7_as_published",
            ["pavlovian_bias", "sensitivity"],
            "followup",
            "Figure 7: log estimates in both waves.",
        ),
        Chart("figure8_as_published", figure, f"Figure 8. {clusters.verdict}", members, meanings),
        Table(
            table2,
            "Table 2: Spearman correlations between parameters at baseline.",
            marked=(table2["p_corrected"] < 0.05).tolist(),
        ),
    ]
    sections = [Section("The authors' fits", blocks)]
    if "sixmonth" in evidence:
        caption = "Figure 2: the Go bias and the log Pavlovian bias at baseline and after six months."
        sections.insert(
            0,
            Section(
                "Six months",
                [pairs("figure2_as_published", ["go_bias", "pavlovian_bias"], "sixmonth", caption)],
            ),
        )
    return Part(sections, {"table2_as_published": (table2, meanings)})


def _index_section(result: Retest) -> Section:
    table = result["measures"][[*LEARNER, "pavlovian_index", "index_win", "index_avoid"]]
    caption = "Figure 6: the descriptive Pavlovian index in both waves, and its win and avoid halves."
    return Section(
        "Descriptive index",
        [Chart("figure6", plot_index(table, _SESSIONS), caption, table, RETEST_COLUMNS)],
    )


def replicate(out: Path, data: Path | None, seed: int, n_jobs: int | None) -> pd.DataFrame:
    """Write the claims, figures and report, and return the claims."""
    if data is None or not all((data / session).is_dir() for session in _SESSIONS):
        raise InputError(
            "Unzip the paper's S1 Data and S3 Data (doi:10.1371/journal.pcbi.1006679) into the folders 'baseline' "
            "and 'followup', and name the folder that holds both with --data."
        )
    settings = load_settings(
        seed=seed, fit={"models": _MODELS, "left_out": [48, 96], "prior_per_session": True}
    )
    check_destination(out, "moutoussis2018", settings)
    trials = read_sources([data / session for session in _SESSIONS], settings.trials).trials
    files = {
        name: data / name if (data / name).is_file() else None
        for name in ("participants.tsv", "authors_fits.tsv")
    }
    covariates, notices = read_covariates(files["participants.tsv"], trials)
    lacking = {
        "participants.tsv": "age, IQ, mood and sex",
        "authors_fits.tsv": "the authors' fits and the six-month results",
    }
    for name in [name for name, path in files.items() if path is None]:
        notices.append(f"Left out for want of {name}: {lacking[name]}.")
        logger.warning(notices[-1])
    with drafting(out, "moutoussis2018") as draft:
        models = fit_models(trials, _MODELS, settings, n_jobs, draft)
        part = Part(notices=notices) + _describe(
            models, covariates, files["authors_fits.tsv"], settings, n_jobs
        )
        publish_results(draft, "moutoussis2018", settings, "Moutoussis et al. 2018", part)
    return part.tables["claims"][0]


def _describe(
    models: ModelComparison,
    covariates: pd.DataFrame,
    authors_fits: Path | None,
    settings: Settings,
    n_jobs: int | None,
) -> Part:
    """The claims by both methods, with the analyses behind them."""
    seed = settings.seed
    result = psychometrics(models, covariates, settings, Workers(n_jobs))
    predicted = left_out([models.fits[name] for name in _MODELS[:2]], settings.fit.left_out, settings, n_jobs)

    default = claims_from(result.measures, covariates, seed)
    ibic = models.comparison.pivot(index="session", columns="model", values="ibic")
    default |= (ibic[_MODELS[1]] - ibic[_MODELS[0]]).add_prefix("ibic_margin_").to_dict()
    scores = predicted.tables["left_out"][0].groupby(["model", "session"])["probability_per_trial"].mean()
    default["left_out_probability_followup"] = scores[_MODELS[0], "followup"]
    published = {"retest_descriptive_index_rho": default["retest_descriptive_index_rho"]}
    theirs = Part()
    if authors_fits:
        stored = stored_fits(authors_fits, result.measures["pavlovian_index"])
        published = claims_from(stored, covariates, seed)
        theirs = _stored_part(stored, seed)
    claims = pd.DataFrame(
        {"paper": PRINTED, "as_published": published, "default": default}, pd.Index(PRINTED, name="id")
    ).reset_index()
    section = Section("Claims", [Table(claims), "Where the paper's figures are:", _GUIDE])
    part = Part([section], {"claims": (claims, _MEANINGS)}) + theirs
    part += models_part(models, _MODELS[0]) + retest_part(result, models.fits[_MODELS[0]])
    return part + Part([_index_section(result)]) + predicted
