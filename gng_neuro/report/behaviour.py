"""The behaviour of a study: findings, figures and tables."""

from dataclasses import replace
from functools import partial

import pandas as pd

from gng_neuro import viz
from gng_neuro.report.behaviour_text import (
    REFERENCES,
    UNITS,
    behaviour_methods,
    finding,
    quantity,
    study_variables,
)
from gng_neuro.report.part import Block, Chart, Part, Place, Section, Table, file_name
from gng_neuro.report.wording import opening
from gng_neuro.stats.behaviour.columns import BEHAVIOUR_COLUMNS, CURVE_COLUMNS, TEST_COLUMNS
from gng_neuro.stats.behaviour.measures import MEASURES
from gng_neuro.stats.behaviour.result import Behaviour
from gng_neuro.viz.style import panels

_DOTS = "Dots are participants; larger marks are means, with standard errors."
_CAPTIONS = {
    "accuracy": "Accuracy by condition.",
    "go": "The share of Go responses by condition.",
    "response_time": "The median time of correct Go responses.",
}
_TESTS = {
    "anova": (
        "Repeated-measures ANOVA; estimates are in proportions, or seconds",
        {"statistic": "F", "df_term": "df of term", "df": "df of error"},
    ),
    "mixed": ("Mixed models; estimates are in log odds, or log seconds", {"statistic": "t or F"}),
}


def _condition_charts(result: Behaviour) -> dict[str, Chart]:
    """By measure. Go is drawn only where accuracy cannot show every cue."""
    table = result.table
    shown = [measure for measure in MEASURES if table[measure].notna().any()]
    if table["correct_action"].notna().all():
        shown.remove("go")
    charts = {}
    for measure in shown:
        draw = partial(result.plot, measure)
        caption = f"{_CAPTIONS[measure]} {_DOTS}"
        charts[measure] = Chart(
            f"behaviour_{measure}", draw(panels()[1][0]), caption, table, BEHAVIOUR_COLUMNS, panel=draw
        )
    return charts


def _score_chart(result: Behaviour, row: pd.Series) -> Chart:
    """The participants behind an effect of the study."""
    scale, unit, _ = UNITS[row["measure"], "anova"]
    scores = result.scores(row["measure"], row["term"])
    scores["score"] *= scale
    name = opening(quantity(result, row).name.removeprefix("the "))
    label = f"{name.partition(' (')[0]} ({unit})"
    draw = partial(viz.plot_scores, scores, label, result.factors)
    variables = study_variables(result, row)
    has_number = not set(variables) <= set(result.factors)
    marks = (
        "Dots are participants; lines are least squares, without the other terms." if has_number else _DOTS
    )
    return Chart(
        file_name(f"behaviour_{row['measure']}_{row['term']}"),
        draw(panels()[1][0]),
        f"{name} by {' and '.join(variables)}. {marks}",
        scores,
        BEHAVIOUR_COLUMNS | {"score": f"{name}, in {unit}."},
        panel=draw,
    )


def _chart(result: Behaviour, row: pd.Series, charts: dict[str, Chart], curves: Chart) -> Chart | None:
    """The figure that shows a claim."""
    if study_variables(result, row):
        return _score_chart(result, row) if row["method"] == "anova" else None
    if (row["measure"], row["term"]) == ("go", "correct_action"):
        return curves
    if row["measure"] == "response_time" and "correct_action" in result.terms[row["term"]]:
        return None  # the figure has no responses to NoGo cues
    return charts.get(row["measure"]) or charts["accuracy"]


def _test_tables(tests: pd.DataFrame) -> list[Block]:
    tables: list[Block] = []
    for method, rows in tests.groupby("method"):
        caption, headings = _TESTS[method]
        shown = rows.drop(columns=["method", "lower", "upper"]).dropna(axis=1, how="all")
        tables.append(Table(shown.rename(columns=headings), caption, folded=True, name="behaviour_tests"))
    return tables


def behaviour_part(result: Behaviour) -> Part:
    """The tables, figures, findings and methods of a study's behaviour."""
    charts = _condition_charts(result)
    caption = "Learning curves: means over participants, with standard errors."
    # On one axes, the curves of several groups would be too tangled to read.
    panel = None if result.factors else partial(viz.plot_go_curves, result.curves)
    curves = Chart(
        "behaviour_learning", result.plot_learning(), caption, result.curves, CURVE_COLUMNS, panel=panel
    )
    main = result.tests.dropna(subset="p_corrected")
    # The task's own effects come first, and choices before their times.
    rows = sorted(
        (row for _, row in main.iterrows()),
        key=lambda row: (bool(study_variables(result, row)), row["measure"] != "go"),
    )
    findings: list[str] = []
    for row in rows:
        found = finding(result, row)
        findings.append(
            replace(found, chart=_chart(result, row, charts, curves)) if found.is_claim else found
        )
    by_participant = Table(result.table, "Each participant", folded=True, name="behaviour")
    blocks: list[Block] = [curves, *charts.values(), *_test_tables(result.tests), by_participant]
    return Part(
        [Section("Behaviour", blocks, Place.BEHAVIOUR)],
        {"behaviour": (result.table, BEHAVIOUR_COLUMNS), "behaviour_tests": (result.tests, TEST_COLUMNS)},
        findings=findings,
        methods=behaviour_methods(result),
        references=REFERENCES,
        notices=[notice for notices in result.notices.values() for notice in notices],
    )
