import numpy as np
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gng_neuro.stats.bayes import jzs_bayes_factor


@given(
    st.floats(-8, 8), st.integers(3, 800), st.none() | st.integers(2, 400), st.sampled_from([0.5, 0.707, 1.0])
)
def test_agrees_with_pingouin(t, n1, n2, scale):
    wanted = float(pingouin.bayesfactor_ttest(t, n1, n2, r=scale))
    assert jzs_bayes_factor(t, n1, n2, scale) == pytest.approx(wanted, rel=1e-5)


def test_extremes():
    assert np.isnan(jzs_bayes_factor(np.nan, 20))
    assert np.isnan(jzs_bayes_factor(2.0, 1))
    assert 1e200 < jzs_bayes_factor(45.0, 800) < np.inf
    assert jzs_bayes_factor(500.0, 800) == np.inf
