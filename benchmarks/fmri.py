"""fMRI beside nilearn's beta-series recipes, on one core. With the argument `accuracy`: the figures of the manual.

All images are simulated.
"""

import os
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import nibabel
import numpy as np
import pandas as pd
from isal import igzip
from nilearn.glm.first_level import run_glm
from nilearn.maskers import NiftiLabelsMasker
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.timing import check, fastest, in_fresh_process
from gng_neuro.fmri.confounds import MOTION
from gng_neuro.fmri.design import trial_design
from gng_neuro.fmri.regions import rasterise, sphere_regions
from gng_neuro.fmri.responses import extract_responses, trial_images
from gng_neuro.fmri.run import BoldRun
from gng_neuro.fmri.settings import FmriSettings
from tests.fmri import nulls, recipes, scans

REGIONS = sphere_regions(FmriSettings())
LOOP_TRIALS = 3


def write_scan(path, trials, size, n_volumes, tr):
    """A compressed float32 run on the MNI grid, written volume by volume. It is zero outside an ellipsoid."""
    rng, shape = np.random.default_rng(0), tuple(int(extent // size) + 1 for extent in (192, 228, 192))
    affine = nibabel.affines.from_matvec(size * np.eye(3), [-96, -132, -78])
    places = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    brain = np.linalg.norm((places - [0, -14, 8]) / [72, 90, 70], axis=-1) <= 1
    percent = scans.percent_signal(trials, rng.normal(1, 1, len(trials)), tr * np.arange(n_volumes))
    header = nibabel.Nifti1Image(np.broadcast_to(np.float32(0), (*shape, n_volumes)), affine).header
    header.set_data_offset(352)
    volume = np.zeros(shape, np.float32, order="F")
    with igzip.open(path, "wb", compresslevel=1) as file:
        header.write_to(file)
        for change in percent:
            volume[brain] = 1000 + 10 * change + 10 * rng.standard_normal(brain.sum(), np.float32)
            file.write(volume.tobytes("F"))
    motion = pd.DataFrame(rng.normal(0, 0.02, (n_volumes, 6)).cumsum(axis=0), columns=MOTION)
    return BoldRun(nibabel.load(path), nibabel.Nifti1Image(brain.astype(np.uint8), affine), motion, tr)


def speed(folder):
    trials = scans.task(60)
    run = write_scan(folder / "3mm.nii.gz", trials, 3, 250, 2.0)
    print(f"{run.brain.sum():,} voxels, 250 volumes, 60 trials; each time includes reading the file")

    def timed(what, function, *arguments, repeats=2):
        result, seconds = fastest(
            lambda: function(replace(run, image=nibabel.load(run.name)), trials, *arguments), repeats
        )
        print(f"{what}: {seconds:.2f} s")
        return result, seconds

    members = [
        rasterise(region, run.image.shape, run.image.affine)[0] & run.brain for region in REGIONS.values()
    ]
    labels = nibabel.Nifti1Image(np.select(members, [1, 2, 3]).astype(np.int16), run.image.affine)
    betas, their_images = timed("nilearn, one model", recipes.all_in_one)
    theirs, masking = fastest(lambda: NiftiLabelsMasker(labels, standardize=None).fit_transform(betas))
    loop = timed(f"nilearn, {LOOP_TRIALS} models", recipes.one_by_one, range(LOOP_TRIALS), repeats=1)[1]
    ours, regions = timed("three regions", extract_responses)
    images = timed("trial images", trial_images)[1]
    separate = timed("trial images, least squares separate", trial_images, FmriSettings(estimator="lss"))[1]
    check("three regions, r with nilearn's", np.corrcoef(ours["ifg"], theirs[:, 0])[0, 1], at_least=0.999)
    check("three regions, speed ratio", (their_images + masking) / regions, at_least=5)
    check("trial images, speed ratio", their_images / images, at_least=2)
    what = f"least squares separate, speed ratio (nilearn's loop scaled from {LOOP_TRIALS} trials)"
    check(what, loop / LOOP_TRIALS * len(trials) / separate, at_least=30)


def count_estimates(path, mask, confounds, trials):
    run = BoldRun(nibabel.load(path), mask, confounds, 1.0)
    return extract_responses(run, trials)[list(REGIONS)].notna().all(axis=1).sum()


def memory(folder):
    trials = scans.task(140)
    run = write_scan(folder / "2mm.nii.gz", trials, 2, 1000, 1.0)
    count, peak = in_fresh_process(count_estimates, run.name, run.mask, run.confounds, trials)
    check(f"three regions and {count} trials from 1,000 volumes at 2 mm, peak MB", peak, at_most=1000)


def noise_models(n_series=400):
    """The error of trial estimates under each noise model, relative to knowing the true coefficient."""
    rng, rows = np.random.default_rng(0), []
    for tr in (1.0, 2.0, 4.1):
        trials = scans.task(60)
        model = trial_design(
            scans.scan(trials, np.ones(60), tr=tr, shape=(1, 1, 1)), trials, FmriSettings()
        ).model
        for rho in (0.0, 0.3, 0.6):
            noise = lfilter([1], [1, -rho], rng.normal(size=(len(model.volumes) + 50, n_series)), axis=0)[50:]
            labels, fits = run_glm(noise, np.hstack([model.interest, model.nuisance]))
            found = model.autocorrelation(noise)
            errors = {
                "ols": model.weights(0.0) @ noise,
                "residuals": np.hstack([fit.theta[:60] for fit in fits.values()]),
                "reml": np.hstack([model.weights(one) @ noise[:, found == one] for one in set(found)]),
            }
            best = (model.weights(rho) @ noise).std()
            row = {"tr": tr, "volumes": len(noise), "rho": rho}
            row |= {"rho_residuals": labels.astype(float).mean(), "rho_reml": found.mean()}
            rows.append(row | {f"error_{name}": error.std() / best for name, error in errors.items()})
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def recovery():
    """Correlation with the planted amplitudes at low noise."""
    cases = {f"TR {tr} s": [(scans.task(60, seed), tr) for seed in range(10)] for tr in (2.0, 4.1)}
    if data := os.environ.get("GNG_NEURO_TEST_DATA"):
        files = sorted(Path(data).glob("ds004647/sub-*/*/func/*_events.tsv"))
        cases["ds004647"] = [(scans.real_timings(path), 1.5) for path in files]
    for name, runs in cases.items():
        rows = []
        for seed, (trials, tr) in enumerate(runs):
            planted = pd.Series(np.random.default_rng(seed).normal(1, 0.5, len(trials)))
            run = scans.scan(trials, planted.to_numpy(), tr=tr, start=tr / 2, noise=0.2, seed=seed)
            found = {e: extract_responses(run, trials, scans.settings(estimator=e)) for e in ("lsa", "lss")}
            rows.append({estimator: table["centre"].corr(planted) for estimator, table in found.items()})
        print(name, f"({len(runs)} runs)", pd.DataFrame(rows).agg(["min", "median"]).round(3).to_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # nilearn's, about impulses and masks
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] == ["accuracy"]:
            noise_models()
            recovery()
            print("functional regions in noise", nulls.null_studies(1000).mean().to_dict())
            with patch("gng_neuro.fmri.functional._omnibus_p", return_value=0.0):
                print("without the test of the search area", nulls.null_studies(200).mean().to_dict())
        else:
            speed(Path(scratch))
            memory(Path(scratch))
