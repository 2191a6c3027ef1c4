"""The look shared by all figures."""

import re
from collections.abc import Sequence
from io import BytesIO
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from gng_neuro.trials.schema import NO_LABEL

#: Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "os^Dv<>P"
DASHES: list[Literal["-", "--", ":", "-."]] = ["-", "--", ":", "-."]
GREY = "#666666"
_COLOUR_OF = {
    "win": 0,
    "avoid": 1,
    "go": 2,
    "nogo": 3,
    "Go to win": 0,
    "Go to avoid": 1,
    "NoGo to win": 5,
    "NoGo to avoid": 4,
}
_NAMES = {
    "ibic": "iBIC",
    "bic": "BIC",
    "go_bias": "Go bias",
    "go": "Go",
    "nogo": "NoGo",
    "win": "Win",
    "avoid": "Avoid",
    "expected_accuracy": "Expected accuracy",
    "top_minus_bottom": "Top minus bottom bin",
    "interaction": "Interaction",
}
_STAMP_HEIGHT = 0.14  # inches
_PROPER = {"pavlovian": "Pavlovian", "go": "Go", "nogo": "NoGo"}
_REGRESSORS = {
    "w": "Pavlovian weight w",
    "v_pavlovian": "Pavlovian value",
    "q_go": "value of Go",
    "q_nogo": "value of NoGo",
    "q_chosen": "value of the chosen action",
    "q_go - q_nogo": "value of Go minus NoGo",
    "w_update": "update of w",
    "p_go": "probability of Go",
    "rpe_instrumental": "prediction error",
    "rpe_pavlovian": "Pavlovian prediction error",
}


class Canvas(Figure):
    """A figure outside pyplot, which a notebook still shows."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def display_name(name: object) -> str:
    """A column or level in words."""
    if words := _REGRESSORS.get(str(name)):
        return opening(words)
    return _NAMES.get(str(name), str(name))


def opening(text: str) -> str:
    """Text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def in_words(name: str) -> str:
    """One of the package's own names as a sentence has it.

    Examples
    --------
    >>> in_words("pavlovian_bias"), in_words("learning_rate_win"), in_words("q_nogo")
    ('Pavlovian bias', 'learning rate for win cues', 'value of NoGo')
    """
    if name in _REGRESSORS:
        return _REGRESSORS[name]
    words = re.sub(r"_(win|avoid)$", r" for \1 cues", name).replace("_", " ")
    return re.sub(r"\b(pavlovian|go|nogo)\b", lambda found: _PROPER[found[0]], words)


def label_of(name: object) -> str:
    """One of the package's own names as a figure has it."""
    return literal(opening(in_words(str(name))))


def literal(text: object) -> str:
    """Keep matplotlib from reading users' text as mathematics."""
    return str(text).replace("$", r"\$")


def colours(levels: Sequence[Any]) -> list[str]:
    """A colour per level; valences, actions and conditions keep theirs across figures."""
    known = all(level in _COLOUR_OF for level in levels)
    return [
        PALETTE[_COLOUR_OF[level] if known else index % len(PALETTE)] for index, level in enumerate(levels)
    ]


def panels(
    n_rows: int = 1, n_columns: int = 1, size: tuple[float, float] = (4.4, 3.4), **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure outside pyplot, with a flat list of tidy axes of this size in inches."""
    figure = Canvas(figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained")
    return figure, [tidy(ax) for ax in figure.subplots(n_rows, n_columns, squeeze=False, **options).flat]


def grid(
    count: int, most_columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, list[Axes]]:
    """As `panels`, with `count` axes in as few rows as hold them."""
    figure, axes = panels(-(-count // most_columns), min(count, most_columns), size, **options)
    for ax in axes[count:]:
        ax.remove()
    return figure, axes[:count]


def legend_above(ax: Axes, handles: Sequence[Any]) -> None:
    """Put a legend of these handles, if there are any, where it covers no data."""
    if handles:
        ax.legend(
            handles,
            [handle.get_label() for handle in handles],
            frameon=False,
            fontsize="small",
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=2,
            borderpad=0,
            borderaxespad=0.4,
            columnspacing=1,
            handletextpad=0.4,
        )


def legend_over(figure: Figure, handles: Sequence[Any], n_columns: int = 4) -> None:
    """Put one legend of these handles, if there are any, above all panels."""
    if handles:
        labels = [str(handle.get_label()) for handle in handles]
        figure.legend(
            handles, labels, loc="outside upper center", ncols=n_columns, frameon=False, fontsize="small"
        )


def sample_label(session: str, n: int) -> str:
    """A sample's size, after its session if that has a name."""
    return literal(f"n = {n}" if session == NO_LABEL else f"{session}, n = {n}")


def tidy(ax: Axes | None) -> Axes:
    """Style the axes, or new pyplot ones, which a notebook or ``plt.show()`` will display."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(4.4, 3.4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_stamp(figure: Figure, text: str) -> None:
    """Write a note in a strip of its own at the foot of a figure."""
    strip = _STAMP_HEIGHT / figure.get_figheight()
    if isinstance(layout := figure.get_layout_engine(), ConstrainedLayoutEngine):
        layout.set(rect=(0, strip, 1, 1 - strip))
    figure.text(0.995, strip / 2, text, ha="right", va="center", size=7, color=GREY)
