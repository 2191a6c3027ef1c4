import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Twelve simulated participants whose signal `y` is noise, with a regressor `x` that is noise too."""
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [[f"{n:02}" for n in range(12)], range(1, 101)], names=["subject", "trial"]
    )
    valence = np.concatenate([rng.permutation(["win", "avoid"] * 50) for _ in range(12)])
    return index.to_frame(index=False).assign(
        x=rng.normal(size=1200), y=rng.normal(size=1200), valence=valence
    )
