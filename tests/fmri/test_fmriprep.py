import json

import nibabel
import numpy as np
import pytest

from gng_neuro.bids.layout import Layout
from gng_neuro.errors import InputError
from gng_neuro.fmri.pipeline.fmriprep import (
    find_companions,
    find_derivatives,
    find_images,
    find_runs,
)
from gng_neuro.fmri.pipeline.regions import load_regions
from gng_neuro.fmri.pipeline.runs import read_run, read_runs
from gng_neuro.fmri.responses import extract_responses
from gng_neuro.fmri.settings import FmriSettings
from tests.fmri.scans import SPACE, scan, settings, task, write_run

DEFAULTS = FmriSettings()


def layout_of(names, root):
    for name in names:
        if name.startswith("sub-") and "/func/" in name:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
    return Layout(root)


def listed(data, name, root):
    return layout_of(next(data.glob(f"fmri/fmriprep-layouts/*{name}*")).read_text().split(), root)


@pytest.mark.parametrize(
    ("name", "task", "n_runs"),
    [("ds054", "machinegame", 2), ("ds210", "cuedSGT", 1), ("ds000001", "balloonanalogrisktask", 3)],
)
def test_real_layouts_give_each_run_once_with_its_own_files(data, tmp_path, name, task, n_runs):
    layout = listed(data, name, tmp_path)
    images = find_images(layout, layout.subjects[0], task, DEFAULTS)
    assert [file.labels["run"] for file in images] == [str(n + 1) for n in range(n_runs)]
    for bold in images:
        mask, confounds = find_companions(layout, bold)
        assert (
            mask.path.name == bold.path.name.replace("preproc_bold", "brain_mask") and SPACE in mask.path.name
        )
        assert confounds.path.name == bold.path.name.split("space-")[0] + "desc-confounds_timeseries.tsv"


@pytest.mark.parametrize(("name", "task"), [("ds005", "mixedgamblestask"), ("minimal", "LFContrast")])
def test_real_layouts_without_volumes_say_so(data, tmp_path, name, task):
    with pytest.raises(InputError, match=r"no preprocessed BOLD volumes.*--level full"):
        find_images(listed(data, name, tmp_path), "01", task, DEFAULTS)


def test_raw_run_01_pairs_with_derivative_run_1(data):
    raw, layout = (Layout(data / "bids-layouts" / name) for name in ("ds001", "ds000001-fmriprep"))
    runs = find_runs(raw, layout, "10", "balloonanalogrisktask", DEFAULTS)
    assert [files.bold.labels for files in runs] == [
        file.labels for file in raw.find("10", "func", "events", ".tsv")
    ]
    assert [(files.repetition_time, files.timing_source) for files in runs] == [(2.0, "assumed")] * 3
    with pytest.raises(InputError, match="truncated, damaged or not a NIfTI"):
        read_run(runs[0])


def test_a_raw_study_is_not_taken_for_derivatives(data):
    with pytest.raises(InputError, match="no preprocessed BOLD"):
        find_images(Layout(data / "bids-layouts/ds114"), "01", "linebisection", DEFAULTS)


def test_the_choice_of_space_and_resolution(tmp_path):
    grids = [f"{SPACE}_res-1", f"{SPACE}_res-02", "MNI152NLin6Asym", "T1w", "MNIPediatricAsym_cohort-1"]
    names = [
        f"sub-1/ses-{s}/func/sub-1_ses-{s}_task-a_space-{g}_desc-preproc_bold.nii"
        for g in grids
        for s in "ab"
    ]
    layout = layout_of(names, tmp_path)
    for changes, expected in [
        ({}, 1),
        ({"resolution": "1"}, 0),
        ({"regions": "atlas"}, 2),
        ({"space": "T1w"}, 3),
    ]:
        found = find_images(layout, "1", "a", FmriSettings(**changes))
        assert [file.path for file in found] == [tmp_path / name for name in names[2 * expected :][:2]]
    with pytest.raises(InputError, match="res-3"):
        find_images(layout, "1", "a", FmriSettings(resolution="3"))
    with pytest.raises(InputError, match="only in MNIPediatricAsym, T1w space"):
        find_images(layout_of(names[6:], tmp_path / "children"), "1", "a", DEFAULTS)
    twins = [f"sub-1/func/sub-1_task-a_rec-{way}_space-{SPACE}_desc-preproc_bold.nii" for way in "ab"]
    with pytest.raises(InputError, match="all match the same trials"):
        find_images(layout_of(twins, tmp_path / "twins"), "1", "a", DEFAULTS)


def test_the_derivatives_are_found_under_their_usual_names(tmp_path):
    assert find_derivatives(tmp_path, DEFAULTS) is None
    (old := tmp_path / "derivatives/fmriprep-20.2.7/fmriprep").mkdir(parents=True)
    assert find_derivatives(tmp_path, DEFAULTS) == old
    (tmp_path / "derivatives/fmriprep-25").mkdir()
    with pytest.raises(InputError, match="Choose one with `fmriprep`"):
        find_derivatives(tmp_path, DEFAULTS)
    with pytest.raises(InputError, match="no such folder"):
        find_derivatives(tmp_path, FmriSettings(fmriprep=str(tmp_path / "absent")))


@pytest.fixture
def bold(tmp_path):
    return write_run(tmp_path, "sub-1_task-gng", scan(task(), np.ones(40), start=0.9))


def runs_in(root):
    return find_runs(Layout(root), Layout(root / "derivatives/fmriprep"), "1", "gng", DEFAULTS)


def test_timing_comes_from_the_nearest_sidecar(tmp_path, bold):
    (tmp_path / "task-gng_bold.json").write_text(
        json.dumps({"RepetitionTime": 3, "SliceTiming": [0, 2.4, 0.6]})
    )
    assert [(files.repetition_time, files.start_time) for files in runs_in(tmp_path)] == [(2, 0.9)]
    next(bold.parent.glob("*bold.json")).unlink()
    assert [(files.repetition_time, files.start_time) for files in runs_in(tmp_path)] == [(3, 1.2)]
    (tmp_path / "task-gng_bold.json").unlink()
    with pytest.raises(InputError, match="must give RepetitionTime"):
        runs_in(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[:100],
        lambda b: b[: len(b) // 2],
        lambda b: b[:-4],
        lambda b: b[:-900] + bytes(9) + b[-891:],
    ],
)
def test_a_damaged_image_is_named(tmp_path, bold, damage):
    bold.write_bytes(damage(bold.read_bytes()))
    with pytest.raises(InputError, match=f"{bold.name} is truncated"):
        extract_responses(read_run(runs_in(tmp_path)[0]), task(), settings())


def test_missing_files_are_named(tmp_path, bold):
    bold.unlink()
    bold.symlink_to("annex")
    with pytest.raises(InputError, match="datalad get"):
        read_run(runs_in(tmp_path)[0])
    next(bold.parent.glob("*mask.nii.gz")).unlink()
    with pytest.raises(InputError, match="has no brain mask"):
        runs_in(tmp_path)


@pytest.mark.parametrize(
    ("sidecar", "setting", "start_time"),
    [({}, None, 1.0), ({"DelayTime": 0.4}, None, 0.8), ({"StartTime": 0.9}, 0.0, 0.0)],
)
def test_volumes_are_timed_at_the_middle_of_their_acquisition_unless_told(
    tmp_path, sidecar, setting, start_time
):
    """At a wrong time, the response to pressing passes for a response to the cue."""
    trials = task(60)
    pressed = trials["action"] == "go"
    run = scan(trials, np.ones(60), start=start_time, noise=0.01)
    bold = write_run(tmp_path, "sub-1_task-gng", run)
    next(bold.parent.glob("*bold.json")).write_text(json.dumps({"RepetitionTime": 2} | sidecar))
    [read] = read_runs(tmp_path, "1", "gng", settings(start_time=setting)).values()
    assert read.start_time == start_time

    def false_contrast(**changes):
        found = extract_responses(read, trials, settings(**changes))["centre"]
        return abs(found[pressed].mean() - found[~pressed].mean())

    assert false_contrast() < 0.03 and false_contrast(start_time=start_time - 1) > 0.15


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti1Pair, nibabel.AnalyzeImage])
def test_a_mask_that_does_not_say_where_it_lies_is_refused(tmp_path, kind):
    path = tmp_path / ("mask.nii" if kind is nibabel.Nifti1Image else "mask.hdr")
    kind(np.ones((4, 4, 4), np.uint8), None).to_filename(path)
    with pytest.raises(InputError, match=f"{path.name} has neither an sform nor a qform"):
        load_regions(settings(masks={"own": str(path)}))
