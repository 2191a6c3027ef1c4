import functools
import http.server
import threading

import numpy as np
import pytest

import gng_neuro as gng
from gng_neuro.workflows.replicate.gershman_data import CHECKSUMS, download, load_study


@pytest.mark.parametrize("study", ["eeg", "fmri"])
def test_likelihoods_equal_the_authors(study, data, expected):
    wanted = expected("gershman2021_log_likelihood").query("study == @study").dropna(subset="authors")
    fits = load_study(data / "gershman2021", study).fits
    for model, rows in wanted.groupby("model"):
        np.testing.assert_allclose(fits[model].fits["log_likelihood"], rows["authors"], atol=6e-5, rtol=0)


def test_claims_are_within_tolerance(data, expected, tmp_path):
    claims = gng.replicate("gershman2021", tmp_path, data / "gershman2021").set_index("id")
    wanted = expected("gershman2021_claims").set_index("id").filter(regex="_t$|pxp", axis=0)
    error = (claims["as_published"].reindex(wanted.index) - wanted["as_published"]).abs()
    assert (error <= wanted["tolerance"]).all(), error


def test_download_checks_what_it_gets(data, tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    for name in CHECKSUMS:
        (served / name).write_bytes((data / "gershman2021" / name).read_bytes())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        assert len(load_study(download(url, tmp_path / "good"), "fmri").trials) == 7200
        (served / "results_cavanagh.mat").write_bytes(b"altered")
        with pytest.raises(gng.InputError, match="checksum"):
            download(url, tmp_path / "bad")
        server.shutdown()
    assert download(url, tmp_path / "good") == tmp_path / "good"  # needs no server any more
