import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Ten simulated participants: a regressor `x` that falls over time, and `noise`."""
    rng = np.random.default_rng(0)
    time = np.tile(np.linspace(0, 1, 80), 10)
    columns = {"x": rng.normal(size=800) - 3 * time, "noise": rng.normal(size=800), "time": time}
    valence = rng.choice(["win", "avoid"], 800)
    return pd.DataFrame(columns).assign(subject=np.arange(10).repeat(80).astype(str), valence=valence)
