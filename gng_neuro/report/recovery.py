"""What came back from simulated studies."""

from gng_neuro import viz
from gng_neuro.fitting.columns import RECOVERY_COLUMNS
from gng_neuro.fitting.recovery import Recovery
from gng_neuro.report.part import Block, Chart, Part, Section, Table
from gng_neuro.viz.style import label_of, panels


def _model_section(result: Recovery, name: str) -> Section:
    values = result.values[result.values["model"] == name]
    correlations = result.correlations(name)
    in_words = correlations.rename(index=label_of, columns=label_of)
    trade_offs = viz.plot_matrix(in_words, "Pearson r", panels(size=(6.4, 5.0))[1][0])
    scatter = "Recovered against true values, on the transformed scale. The line is equality."
    matrix = (
        "Correlations between recovered parameters. The true ones are independent, so these are artefacts."
    )
    meanings = RECOVERY_COLUMNS | dict.fromkeys(correlations, "Correlation with this recovered parameter.")
    blocks: list[Block] = [
        Chart(f"recovery_{name}", result.plot(name), scatter, values, RECOVERY_COLUMNS),
        Table(result.parameters[result.parameters["model"] == name]),
        Chart(f"trade_offs_{name}", trade_offs, matrix, correlations.reset_index(), meanings),
    ]
    return Section(f"Recovery of {name}", blocks)


def recovery_part(result: Recovery) -> Part:
    """The recovery of the models, and of each one's parameters."""
    names = result.parameters["model"].unique()
    sections = [_model_section(result, name) for name in names]
    if len(names) > 1:
        caption = "Which model wins on simulated data: for whole studies by iBIC or BIC, for participants by evidence."
        chart = Chart(
            "confusion", viz.plot_confusion(result.confusion), caption, result.confusion, RECOVERY_COLUMNS
        )
        sections.insert(0, Section("Model recovery", [chart]))
    tables = {"recovery": result.parameters, "confusion": result.confusion}
    return Part(sections, {name: (table, RECOVERY_COLUMNS) for name, table in tables.items()})
