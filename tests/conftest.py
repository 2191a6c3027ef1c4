import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from hypothesis import settings
from threadpoolctl import threadpool_limits

import gng_neuro as gng

matplotlib.use("agg")
threadpool_limits(1)  # test processes share the cores, and idle BLAS threads spin
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("GNG_NEURO_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of other labs' data."""
    folder = os.environ.get("GNG_NEURO_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs other labs' data: set GNG_NEURO_TEST_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def expected(data):
    """Read a table of the numbers that the real data must give."""
    return lambda name: pd.read_csv(
        data.parent / "expected" / f"{name}.tsv", sep="\t", dtype={"subject": str}
    )


@pytest.fixture(scope="session")
def simulated():
    """Twelve simulated participants with 80 trials each."""
    return gng.simulate("rl", gng.Design(20), n_participants=12, seed=1).trials


@pytest.fixture
def cli(capsys):
    """Run the command line in this process; return the exit status and what it printed."""
    from gng_neuro.cli import main

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return call
