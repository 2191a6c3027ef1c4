"""The group's slope maps over time, frequency and scalp."""

from urllib.parse import quote

import numpy as np
import pandas as pd

from gng_neuro.eeg.figures import slope_figure
from gng_neuro.eeg.group_maps import cluster_maps, map_points
from gng_neuro.eeg.pipeline.stored import StoredMaps
from gng_neuro.effects.formula import columns_of
from gng_neuro.errors import InputError, listing
from gng_neuro.models.catalog import get_model
from gng_neuro.models.regressors import regressor_meanings
from gng_neuro.report.part import Block, Chart, Part, Section, Table
from gng_neuro.runtime.modality import Group
from gng_neuro.stats.maps import N_MAP_PERMUTATIONS, slope_map
from gng_neuro.stats.null import ALPHA, MIN_TO_PERMUTE
from gng_neuro.stats.sample import unadjusted_sample
from gng_neuro.stats.signal_effects import study_groups
from gng_neuro.trials.schema import require_columns
from gng_neuro.viz.style import in_words

POINT_MEANINGS = {
    "map": "'time_frequency' and 'erp' are the region's power and potential; 'scalp' is the measure at each electrode.",
    "frequency": "Frequency in Hz.",
    "time": "Seconds from the event.",
    "channel": "Electrode.",
    "cluster": "Number of the point's cluster within its map; 0 outside clusters.",
    "p": "The cluster's p-value, corrected within its map.",
}
CLUSTER_CAVEAT = "A cluster shows that there is an effect, not where it starts or ends."
_MEANINGS = POINT_MEANINGS | {
    "slope": "Mean over participants of the standardised slope, slow drift included.",
    "t": "t of the slope beyond that on other participants' regressors.",
}
_MAP_TITLES = {"time_frequency": "Time and frequency", "scalp": "Scalp", "erp": "Potential"}
_N_CLUSTERS_SHOWN = 3


def cluster_table(points: pd.DataFrame) -> Block:
    """The strongest clusters of each map, and any other that is significant."""
    rows = []
    shown = points[points["cluster"].between(1, _N_CLUSTERS_SHOWN) | (points["p"] < ALPHA)]
    for _, part in shown.groupby(list(points.columns.intersection(["contrast", "map", "cluster"]))):
        kind = part["map"].iloc[0]
        extent = f"{part['time'].min():.2f} to {part['time'].max():.2f} s"
        if kind == "time_frequency":
            extent = f"{part['frequency'].min():.1f} to {part['frequency'].max():.1f} Hz, {extent}"
        elif kind == "scalp":
            extent = listing(part["channel"], 12)
        row = {"Value": part["contrast"].iloc[0]} if "contrast" in part else {}
        rows.append(
            row
            | {
                "Map": _MAP_TITLES[kind],
                "Extent": extent,
                "Summed t": part["t"].sum(),
                "p": part["p"].iloc[0],
            }
        )
    if not rows:
        return "No cluster formed."
    return Table(pd.DataFrame(rows), "Strongest clusters", folded=not (points["p"] < ALPHA).any())


def _standardised(values: np.ndarray, sessions: np.ndarray) -> np.ndarray:
    """Z-scores within session. A point that does not vary, or that some trial lacks, is zero."""
    scores = np.full(values.shape, np.nan)
    measured = ~np.isnan(values).all(axis=1)
    for session in np.unique(sessions[measured]):
        rows = measured & (sessions == session)
        spread = np.where(np.ptp(values[rows], axis=0) > 0, values[rows].std(axis=0), np.inf)
        scores[rows] = np.nan_to_num((values[rows] - values[rows].mean(axis=0)) / spread)
    return scores


def _usable_trials(study: Group, name: str, by: str) -> pd.DataFrame:
    """The trials of the participants for whom the regressor varies; an error if it cannot be mapped."""
    trials = study.trials
    require_columns(trials, [by], "The map")
    if not pd.api.types.is_numeric_dtype(trials[by]):
        raise InputError(f"The column '{by}' does not hold numbers. Name another.")
    model = get_model(study.settings.fit.regressors_from)
    read_by_effects = [
        column for variable in study.effects.variables for column in columns_of(variable, trials)
    ]
    if name in [*model.rule.inputs, *read_by_effects] and by in regressor_meanings(model):
        raise InputError(
            f"{name} feeds {model.name}, so its slope on {by} would be circular, and was not mapped."
        )
    lock = study.settings.eeg.all_measures[name].lock
    if by in [*model.rule.at_outcome, "outcome"] and lock != "outcome":
        raise InputError(
            f"'{by}' is known only at the outcome, but {name} is measured at the {lock}. Name another."
        )
    varies = trials[by].where(trials[name].notna()).groupby(trials["subject"]).transform("nunique") > 1
    if not varies.any():
        raise InputError(f"'{by}' varies for no participant. Name another column.")
    return trials[varies]


def _slope_section(study: Group, maps: StoredMaps, by: str) -> Section:
    """Map the slope of a measure on a trial column, and test it."""
    name = maps.name
    measure = study.settings.eeg.all_measures[name]
    trials = _usable_trials(study, name, by)
    covariates = [column for column in study.settings.quantiles.covariates if column != by]
    sample = unadjusted_sample(trials, name, [by], None, covariates, study.settings.quantiles.adjust)
    kinds = ["erp", "scalp"] if measure.amplitude else ["time_frequency", "scalp"]

    def load(participant: int) -> np.ndarray:
        own = trials.iloc[sample.rows[participant]]
        return _standardised(maps.load(sample.subjects[participant], own, kinds), own["session"].to_numpy())

    strata = sample.strata(study_groups(study.trials, study.effects))
    slopes = slope_map(sample, load, study.settings.seed, strata)
    n = slopes.present.sum()
    points = map_points(measure, maps.places, kinds).assign(slope=slopes.mean, t=np.nan, cluster=0, p=np.nan)
    quantity = "potential" if measure.amplitude else "power"
    caption = f"Standardised slope of {quantity} on {by} in {n} participants; the window is dashed. "
    caption += "It is adjusted as the signals are. " if sample.nuisance.names or covariates else ""
    notes: list[Block] = []
    if slopes.t is None:
        caption += f"It includes slow drift, and a test needs {MIN_TO_PERMUTE} participants."
    else:
        points = cluster_maps(points, slopes.t, n, maps.places)
        caption += (
            "The upper maps include slow drift. The lower ones show what each participant's own regressor "
            f"explains beyond other participants', with clusters at p < {ALPHA} marked ({N_MAP_PERMUTATIONS} "
            f"exchanges of regressors, corrected within each map). {CLUSTER_CAVEAT}"
        )
        notes.append(cluster_table(points))
    if not maps.places:
        notes.append("There is no scalp map, because the participants' nets differ.")
    if left_out := [f"sub-{subject}" for subject in maps.sessions if subject not in sample.subjects]:
        notes.append(
            f"Left out, because {by} does not vary over their trials with {name}: {listing(left_out)}."
        )
    figure = slope_figure(by, measure, points, maps.places, maps.region)
    stem = "eeg_slopes" if name == "theta" else f"eeg_{name}_slopes"
    saved = Chart(f"{stem}_{quote(by, safe='')}", figure, caption, points, _MEANINGS)
    return Section(
        f"{study.settings.eeg.title(name)} by {in_words(by)}, over time and scalp", [saved, *notes]
    )


def slopes_part(study: Group, maps: StoredMaps) -> Part:
    """A map for each regressor. Failing to draw one that was asked for is a failure, and else a notice."""
    asked = study.settings.eeg.map_regressors if maps.name == "theta" else []
    own = study.settings.eeg.all_measures[maps.name].by
    has_own = own in study.trials and study.trials[own].notna().any()
    part = Part()
    for by in asked or [own if has_own else study.settings.quantiles.by]:
        try:
            part.sections.append(_slope_section(study, maps, by))
        except InputError as error:
            (part.failures if asked else part.notices).append(f"EEG slope maps of {maps.name}: {error.text}")
    return part
