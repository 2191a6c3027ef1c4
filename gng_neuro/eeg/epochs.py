"""Which trial, and which of its events, each epoch holds: from what the epochs record."""

from dataclasses import dataclass, replace

import mne
import numpy as np
import pandas as pd

from gng_neuro.eeg.alignment import MIN_PAIRED, run_numbers
from gng_neuro.eeg.events import EVENT_WORDS, ONSETS, cue_codes, event_times, known_codes, tags, trigger_code
from gng_neuro.eeg.pairing import TOLERANCE, Clock, pair_by_order, pair_by_time
from gng_neuro.eeg.settings import EegSettings
from gng_neuro.errors import InputError
from gng_neuro.trials.schema import group_numbers, time_order

NO_EPOCH = -1
_MIN_TRIALS_PER_CODE = 3  # fewer cannot show what a code stands for
_REMEDY = (
    "Check that epochs and trials belong together. Epochs are matched by a 'trial' column in their metadata, "
    "by their events' times, or by the order of their cue codes (eeg.cue_triggers)."
)


@dataclass(frozen=True, eq=False)
class EpochMatch:
    """Epochs by trial.

    Attributes
    ----------
    epochs
        Event -> for each trial, the number of its epoch around that event, or `NO_EPOCH`.
    reasons
        For each trial, why it would lack an epoch.
    """

    epochs: dict[str, np.ndarray]
    reasons: np.ndarray
    notices: list[str]


@dataclass(frozen=True, eq=False)
class _Recorded:
    """What some epochs record, indexed by their numbers. `seconds` are on the clock of the original recording."""

    labels: pd.Series
    seconds: pd.Series
    metadata: pd.DataFrame

    def only(self, chosen: np.ndarray) -> _Recorded:
        return _Recorded(self.labels[chosen], self.seconds[chosen], self.metadata[chosen])

    @property
    def evenly_spaced(self) -> bool:
        """Software that has lost the original times numbers its epochs at even steps."""
        return len(self.seconds) < 3 or np.ptp(np.diff(np.sort(self.seconds))) < 1e-6


def _recorded(epochs: mne.BaseEpochs) -> _Recorded:
    names = {code: name for name, code in epochs.event_id.items()}
    # Events keep counting samples of the original recording when epochs are decimated or resampled.
    rate = float(np.squeeze(getattr(epochs, "_raw_sfreq", epochs.info["sfreq"])))
    metadata = pd.DataFrame(index=range(len(epochs))) if epochs.metadata is None else epochs.metadata
    labels = pd.Series([names[code] for code in epochs.events[:, 2]])
    return _Recorded(labels, pd.Series(epochs.events[:, 0] / rate), metadata.reset_index(drop=True))


def _stated_events(found: _Recorded, trials: pd.DataFrame, settings: EegSettings) -> np.ndarray:
    """The event that each epoch's metadata or code names; "coded" for a cue's code, and "other" for the rest."""
    if "lock" in found.metadata and found.metadata["lock"].isin(list(ONSETS)).all():
        return found.metadata["lock"].to_numpy(str)
    events = np.full(len(found.labels), "other", object)
    for event, words in EVENT_WORDS.items():
        events[[bool(words.search(label)) for label in found.labels]] = event
    if "cue" in trials:
        wanted = cue_codes(trials, settings.cue_triggers)
        events[np.isin(known_codes(found.labels, wanted), wanted)] = "coded"
    for event, codes in settings.event_triggers.items():
        given = set(map(trigger_code, codes))
        events[[bool(given.intersection(tags(label))) for label in found.labels]] = event
    return events


def _coinciding(found: _Recorded, onsets: pd.Series, runs: np.ndarray) -> np.ndarray | None:
    """Each trial's epoch, if the trials' first run is on the epochs' own clock."""
    close = np.abs(onsets.where(runs == 0).to_numpy()[:, None] - found.seconds.to_numpy()) <= TOLERANCE / 2
    expected = min(len(found.seconds), onsets.count()) * np.mean(runs == 0)
    if close.any(axis=1).sum() < max(2, MIN_PAIRED * expected):
        return None
    return np.where(close.any(axis=1), found.labels.index[close.argmax(axis=1)], NO_EPOCH)


def _by_keys(found: _Recorded, trials: pd.DataFrame) -> np.ndarray | None:
    """Match by trial numbers in the metadata, if they tell the trials apart and are all the table's."""
    if "trial" not in found.metadata or "trial" not in trials:
        return None
    several = [name for name in ("session", "run") if name in trials and trials[name].nunique() > 1]
    if not set(several) <= set(found.metadata):
        return None
    theirs, ours = (
        pd.MultiIndex.from_frame(table[[*several, "trial"]].map(trigger_code))
        for table in (found.metadata, trials)
    )
    if theirs.has_duplicates or ours.has_duplicates or not theirs.isin(ours).all():
        return None
    position = theirs.get_indexer(ours)
    return np.where(position < 0, NO_EPOCH, found.labels.index[position])


def _same_codes(found: _Recorded, trials: pd.DataFrame, settings: EegSettings) -> np.ndarray | None:
    """Which trials (rows) have the cue of which epochs (columns), if the epochs record cues."""
    if "cue" not in trials:
        return None
    stated = [(found.labels, settings.cue_triggers)]
    if "cue" in found.metadata:
        stated.append((found.metadata["cue"], {}))
    for labels, cue_triggers in stated:
        wanted = cue_codes(trials, cue_triggers)
        codes = known_codes(labels, wanted)
        # One code for every epoch says nothing, though it may look like a cue's.
        if np.isin(codes, wanted).all() and len(set(codes)) > 1:
            return wanted[:, None] == codes
    return None


def _by_sequence(
    found: _Recorded, trials: pd.DataFrame, onsets: pd.Series | None, same: np.ndarray | None
) -> np.ndarray | None:
    """Match by intervals and codes; or, without `onsets`, by the order of codes. None if too few match."""
    runs = run_numbers(trials)
    rows = time_order(trials) if onsets is None else np.lexsort([onsets, runs])
    columns = np.argsort(found.seconds.to_numpy(), kind="stable")
    same = np.ones((len(rows), len(columns)), bool) if same is None else same[np.ix_(rows, columns)]
    if onsets is None:
        pairs = pair_by_order(same)
        enough = pairs.n_best == len(columns) and 2 * len(pairs.rows) >= len(rows)
    else:
        recording = Clock(found.seconds.to_numpy()[columns], np.zeros(len(columns), int))
        pairs = pair_by_time(same, Clock(onsets.to_numpy()[rows], runs[rows]), recording)
        enough = len(pairs.rows) >= MIN_PAIRED * min(onsets.count(), len(columns))
    match = np.full(len(trials), NO_EPOCH)
    match[rows[pairs.rows]] = found.labels.index[columns[pairs.columns]]
    return match if enough else None


def _events_before_dropping(epochs: mne.BaseEpochs) -> list[int]:
    return [index for index, log in enumerate(epochs.drop_log) if "IGNORED" not in log]


def _by_rows(epochs: mne.BaseEpochs, n_trials: int) -> np.ndarray | None:
    """One row per epoch, counted before or after epochs were dropped."""
    if n_trials == len(epochs):
        return np.arange(n_trials)
    events = _events_before_dropping(epochs)
    return pd.Index(epochs.selection).get_indexer(events) if n_trials == len(events) else None


def _determines(cause: np.ndarray, effect: np.ndarray) -> bool:
    return bool(pd.Series(effect).groupby(cause).nunique().max() == 1)


def _explained(labels: np.ndarray, trials: pd.DataFrame) -> bool:
    """Whether codes of unknown meaning go with something that the table says of their trials."""
    described = [trials[name] for name in ("cue", "condition", "action", "outcome") if name in trials]
    n_codes = len(set(labels))
    if not described or n_codes == 1 or _MIN_TRIALS_PER_CODE * n_codes > len(labels):
        return True
    columns = [group_numbers(trials[name].astype(str)) for name in trials]
    few_valued = [column for column in columns if 1 < column.max() + 1 <= len(labels) / _MIN_TRIALS_PER_CODE]
    return (
        _determines(group_numbers(*described), labels)
        or any(_determines(column, labels) for column in few_valued)
        or (described[0].nunique() > 1 and _determines(labels, group_numbers(described[0])))
    )


def _stand_for(labels: np.ndarray, trials: pd.DataFrame, column: str) -> bool:
    """Whether several codes, each seen often enough, tell the values of a column apart."""
    if column not in trials or trials[column].nunique() < 2:
        return False
    often = _MIN_TRIALS_PER_CODE * len(set(labels)) <= len(labels)
    return often and _determines(labels, group_numbers(trials[column].astype(str)))


def _contradicted(match: np.ndarray, found: _Recorded, trials: pd.DataFrame, same: np.ndarray | None) -> bool:
    rows = np.flatnonzero(match != NO_EPOCH)
    columns = found.labels.index.get_indexer(match[rows])
    if same is not None:
        return not same[rows, columns].all()
    return not _explained(found.labels.to_numpy()[columns], trials.iloc[rows])


def _match(
    found: _Recorded, trials: pd.DataFrame, event: str, settings: EegSettings, by_rows: np.ndarray | None
) -> np.ndarray:
    """Each trial's epoch, by the strongest evidence that there is. The codes must not contradict it."""
    onsets = event_times(trials)[event]
    runs = run_numbers(trials)
    same = _same_codes(found, trials, settings)
    timed = onsets.notna().any()
    match = _coinciding(found, onsets, runs) if not runs.any() else None
    if match is None and timed and not found.evenly_spaced:
        match = _by_sequence(found, trials, onsets, same)
        if match is None and "trial" not in found.metadata:
            raise InputError(f"The epochs' times and codes contradict the trials' {event} onsets. {_REMEDY}")
    if match is None:
        match = _by_keys(found, trials)
    if match is None and by_rows is not None and not _contradicted(by_rows, found, trials, same):
        match = by_rows
    if match is None and same is not None:
        match = _by_sequence(found, trials, None, same)
    if match is None and same is None and by_rows is None:
        raise InputError(
            f"There are {len(trials)} trials for {len(found.labels)} epochs, which record nothing that says "
            f"which is which. {_REMEDY}"
        )
    if match is None or _contradicted(match, found, trials, same):
        raise InputError(
            f"The epochs' event codes contradict the trials, or fit them in several ways. {_REMEDY}"
        )
    return match


def _match_unnamed(
    found: _Recorded, trials: pd.DataFrame, default: str, settings: EegSettings, by_rows: np.ndarray | None
) -> tuple[str, np.ndarray, bool]:
    """For epochs that do not name their event: that event, each trial's epoch, and whether times show the event.

    Times on another clock can only rule events out, where delays vary. Codes that follow the outcomes, and
    not the cues, are those of outcomes.
    """
    times = event_times(trials)
    events = list(dict.fromkeys([default, *times.columns[times.notna().any()]]))
    for event in events:
        if _coinciding(found, times[event], run_numbers(trials)) is not None:
            return event, _match(found, trials, event, settings, by_rows), True
    matches = {}
    errors = []
    for event in events:
        try:
            matches[event] = _match(found, trials, event, settings, by_rows)
        except InputError as error:
            errors.append(error)
    if not matches:
        raise errors[0]
    event, match = next(iter(matches.items()))
    if errors and len(matches) == 1:
        return event, match, event == default
    matched = trials[match != NO_EPOCH]
    labels = found.labels[match[match != NO_EPOCH]].to_numpy()
    by_cue = "cue" in trials and _determines(group_numbers(matched["cue"].astype(str)), labels)
    if (
        _stand_for(labels, matched, "outcome")
        and not by_cue
        and ("outcome" in matches or "outcome" not in events)
    ):
        return "outcome", matches.get("outcome", match), False
    return event, match, False


def _with_drop_log(match: EpochMatch, epochs: mne.BaseEpochs) -> EpochMatch:
    """Give the reasons that MNE logged, if its log follows the trials."""
    logged = _by_rows(epochs, len(match.reasons))
    if logged is None or not any(np.array_equal(logged, own) for own in match.epochs.values()):
        return match
    reasons = match.reasons.copy()
    events = _events_before_dropping(epochs)
    for row in np.flatnonzero(logged == NO_EPOCH):
        reasons[row] = f"dropped: {', '.join(epochs.drop_log[events[row]])}"
    return replace(match, reasons=reasons)


def match_epochs(
    epochs: mne.BaseEpochs, trials: pd.DataFrame, settings: EegSettings, in_order: bool
) -> EpochMatch:
    """Find each trial's epochs, or refuse.

    Parameters
    ----------
    in_order
        The caller states that there is a row per epoch. That counts only where the epochs record nothing better.
        Otherwise rows count only if the epochs' codes, in that order, stand for the cues.
    """
    found = _recorded(epochs)
    stated = _stated_events(found, trials, settings)
    kinds = sorted(set(stated), key=[*ONSETS, "coded", "other"].index)
    confirmed = len(epochs) == len(trials) and _stand_for(found.labels.to_numpy(), trials, "cue")
    by_rows = _by_rows(epochs, len(trials)) if (in_order or confirmed) and len(kinds) == 1 else None
    matches: dict[str, np.ndarray] = {}
    notices = []
    for kind in kinds:
        own = found.only(stated == kind)
        if kind in ONSETS:
            matches[kind] = _match(own, trials, kind, settings, by_rows)
            continue
        default = "cue" if kind == "coded" and not in_order else settings.lock
        try:
            event, match, shown = _match_unnamed(own, trials, default, settings, by_rows)
        except InputError:
            if kind == "other" and matches:  # epochs around markers that are no part of a trial
                continue
            raise
        if in_order and not shown and event_times(trials)[event].isna().all():
            event = default  # without times, the caller's lock outweighs the codes
        if event in matches:
            continue
        matches[event] = match
        if not shown and (event != default or (kind == "other" and not in_order)):
            notices.append(
                f"The epochs do not name their event, and were taken as locked to the {event}. If that is wrong, "
                "give their codes in eeg.cue_triggers or eeg.event_triggers."
            )
    used = np.concatenate(list(matches.values()))
    if unused := len(epochs) - len(set(used) - {NO_EPOCH}):
        notices.append(f"{unused} of {len(epochs)} epochs could be matched to no trial, and were not used.")
    return _with_drop_log(EpochMatch(matches, np.full(len(trials), "no epoch", object), notices), epochs)
