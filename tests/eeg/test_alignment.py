import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gng_neuro.eeg.alignment import align_triggers
from gng_neuro.errors import InputError


@given(st.integers(0, 1000), st.sets(st.integers(0, 79), max_size=6), st.floats(-5e-4, 5e-4))
def test_lost_and_extra_triggers_move_no_trial(seed, lost, drift):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"cue": rng.integers(1, 5, 80), "onset": rng.uniform(4, 8, 80).cumsum()})
    true = 31.7 + log["onset"] * (1 + drift) + rng.uniform(0, 0.02, 80)
    triggers = pd.DataFrame({"onset": true, "code": [f"S  {cue}" for cue in log["cue"]]}).drop(list(lost))
    triggers.loc[99] = [true[40] + 2, "S  1"]
    result = align_triggers(log, triggers)
    np.testing.assert_array_equal(result.trials["onset"], true.mask(true.index.isin(lost)))
    assert result.extra.tolist() == [true[40] + 2]


def test_without_times_a_loss_among_equal_cues_is_refused():
    log = pd.DataFrame({"cue": list("abbcad")})
    triggers = log.assign(onset=np.arange(6.0))
    assert align_triggers(log, triggers.drop(3)).lost.index.tolist() == [3]
    with pytest.raises(InputError, match="ambiguous"):
        align_triggers(log, triggers.drop(1))
