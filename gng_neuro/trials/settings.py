"""What users can say about how their trials are to be read."""

from gng_neuro.options import Options


class TrialSettings(Options):
    """Reading trials."""

    task: str | None = None
    """The task to read, where the source holds several."""
    columns: dict[str, str] = {}
    """Trial-table column -> its name in your files, as in { action = "key", cue = "stim" }."""
    go: str | None = None
    """The value of the action column that means Go."""
    exclude: list[str] = []
    """Participants to leave out."""
