import numpy as np

import gng_neuro as gng
from gng_neuro.report.part import Chart, Part, Section
from gng_neuro.runtime import publishing
from gng_neuro.runtime.folder import Folder
from gng_neuro.viz.style import panels


def test_figures_are_the_same_whichever_process_draws_them(simulated, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(publishing, "_FEWEST_TO_SHARE", 2)
    caplog.set_level("INFO", "gng_neuro")
    fit = gng.fit(simulated, "rl")
    written = []
    for n_jobs in (1, 2):
        image, (ax,) = panels()
        image.colorbar(ax.pcolormesh(np.eye(3), rasterized=True))
        charts = [Chart("parameters", fit.plot(), "Natural ticks."), Chart("image", image, "A colour bar.")]
        folder = Folder(tmp_path / str(n_jobs))
        publishing.publish(folder, "Study", Part([Section("Both", charts)]), stamp="Simulated", n_jobs=n_jobs)
        written.append(folder.written)
    assert "Figures: 2 of 2" in caplog.text
    assert {"figures/parameters.svg", "figures/image.png"} < set(written[0])
    assert written[0] == written[1]
