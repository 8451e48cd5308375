"""Stages of the user's own, from the command line and from Python."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, write_frames
from commands import Running, contents
from tiny import HU, WINDOWS, clip, stored_clip

import motionmask
from motionmask.media.sources import Source
from motionmask.store.store import Store
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop

AREA = '''
from motionmask import Array, Stage, StageSettings
from helper import extra


class Area(StageSettings):
    factor: int = 1
    """What the area is multiplied by."""


def compute(inputs, settings):
    for frame in inputs.frames:
        yield {"pixels": settings.factor * int(inputs.read("masks.mask", frame).sum()) + extra()}


AREA = Stage(
    name="area",
    settings=Area,
    reads=["masks"],
    writes={"pixels": Array((), "int32", "Size of the mask")},
    compute=compute,
)
'''

INVERT = """
from motionmask import STAGES, Stage, StageSettings


class Invert(StageSettings):
    on: bool = True


def compute(inputs, settings):
    for frame in inputs.frames:
        score = inputs.read("masks.score", frame)
        score = 1 - score if settings.on else score
        yield {"score": score, "mask": score > 0.5}


INVERT = Stage(
    name="invert",
    role="masks",
    settings=Invert,
    reads=["masks"],
    writes=STAGES["masks"].writes,
    compute=compute,
)
"""

SEGMENT = ("segment", "clip.mp4", "--json", "--stage", "area:AREA", *HU)


@pytest.fixture(autouse=True)
def files(command):
    Path("area.py").write_text(AREA)
    Path("helper.py").write_text("def extra():\n    return 0\n")
    Path("invert.py").write_text(INVERT)


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def areas(**settings):
    tree = motionmask.open("clip.mp4", "hu2018", settings=WINDOWS | settings, stages=["area:AREA"])
    return tree["area"].pixels.values, tree["masks"].mask.values.sum(axis=(1, 2))


def test_a_new_stage_has_keys_settings_a_forecast_and_a_node(pipeline):
    stored_clip()
    forecast = pipeline(*SEGMENT, "--dry-run").json["videos"][0]["stages"]
    assert {name for name, stage in forecast.items() if stage["missing"]} == {"area"}

    assert pipeline(*SEGMENT).computed == {"area": 20}
    assert pipeline(*SEGMENT).computed == {}
    assert pipeline(*SEGMENT, "--set", "area.factor=3").computed == {"area": 20}
    tripled, true = areas(**{"area.factor": 3})
    assert true.min() > 0
    assert np.array_equal(tripled, 3 * true)

    next(Path("store/done").glob("*/area-*/00000008-00000016")).unlink()
    reruns = [pipeline(*SEGMENT, "--set", f"area.factor={n}").computed for n in (1, 3)]
    assert sorted(reruns, key=len) == [{}, {"area": 8}]


def test_edits_rerun_it_even_on_workers_that_hold_the_old_code(pipeline):
    stored_clip()
    pipeline(*SEGMENT)

    edit("area.py", "def compute", "# Only a comment.\ndef compute")
    assert pipeline(*SEGMENT).computed == {}
    edit("area.py", "+ extra()", "- extra()")
    edit("helper.py", "0", "5")
    assert pipeline(*SEGMENT).computed == {"area": 20}
    edit("helper.py", "5", "7")
    assert pipeline(*SEGMENT).computed == {"area": 20}
    found, true = areas()
    assert np.array_equal(found, true - 7)


def test_a_printed_config_names_the_stage_and_works_from_another_folder(command, monkeypatch):
    config = command("config", "--stage", "area:AREA", "--set", "area.factor=4").out
    assert "# What the area is multiplied by.\nfactor = 4" in config
    Path("mine.toml").write_text(config)
    Path("short.toml").write_text('stages = ["area:AREA"]\narea.factor = 4\n')
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    for name in ("mine", "short"):
        assert command("config", "--config", f"../{name}.toml").out == config


def test_a_stage_with_the_role_of_the_masks_is_what_is_exported_and_swept(pipeline):
    frames, masks = moving_square(6)
    write_frames("set/frames/one", frames)
    write_frames("set/masks/one", [mask * np.uint8(255) for mask in masks])
    options = ("--stage", "invert:INVERT", "--grid", "invert.on=true,false", "--json", *HU)

    best, worst = pipeline("sweep", "set", *options).json["points"]

    assert best["J"]["mean"] > 0.5
    assert worst["J"]["mean"] < 0.1


def test_the_report_shows_it(pipeline):
    pipeline("report", stored_clip(), "-o", "out", "--stage", "area:AREA", *HU)
    [page] = Path("out").rglob("*.html")
    assert "area.pixels" in page.read_text()


def test_a_worker_that_cannot_import_it_is_reported_before_any_work(pipeline, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "1")
    edit("helper.py", "def extra", "import os\nos.environ['ONLY_HERE']\ndef extra")
    clip()

    assert re.search("A worker on .* cannot import .*area:AREA", pipeline(*SEGMENT, expect=2).err)
    assert contents("store/results") == {}


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("masks.mask", "masks.musk", LookupError, "musk.*score, mask"),
        ("masks.mask", "flow.forward", LookupError, "flow is not among"),
        ("+ extra()", "// extra()", ZeroDivisionError, "by zero"),
        ('"pixels": settings', '"pixel": settings', ValueError, "declares"),
    ],
)
def test_a_mistake_raises_as_itself_and_changes_nothing(
    pipeline, scheduler, old, new, error, message
):
    stored_clip()
    edit("area.py", old, new)
    results, done = contents("store/results"), contents("store/done")

    with pytest.raises(error, match=message) as raised:
        motionmask.segment(
            "clip.mp4", "hu2018", settings=WINDOWS, stages=["area:AREA"], scheduler=scheduler
        )

    assert not isinstance(raised.value, motionmask.MotionmaskError)
    assert contents("store/results") == results
    assert {path for path in contents("store/done") if "used" not in path} == set(done)


def test_the_command_shows_where_a_stage_broke(pipeline):
    stored_clip()
    edit("area.py", "+ extra()", "// extra()")
    outcome = pipeline(*SEGMENT, expect=1)

    assert 'area.py", line 13' in outcome.err
    assert "ZeroDivisionError" in outcome.json["videos"][0]["error"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("area", "module:NAME"),
        ("nowhere:AREA", "no module nowhere"),
        ("area:Area", "no motionmask.Stage"),
    ],
)
def test_a_wrong_import_path_is_wrong_usage(command, path, message):
    assert message in command("segment", clip(), "--stage", path, expect=2).err


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("corrects='masks'", "are for built-in stages"),
        ("timeline='idle'", "No other stage of your own has a timeline"),
        ("decoded=True", "may read only frames"),
    ],
)
def test_a_field_that_the_planner_could_not_follow_is_wrong_usage(command, field, message):
    edit("area.py", "compute=compute,", f"compute=compute, {field}")
    assert message in command("segment", clip(length=2), "--stage=area:AREA", expect=2).err


def test_a_solver_that_takes_no_marks_is_named(command):
    edit("invert.py", 'role="masks"', 'role="scores"')
    edit("invert.py", 'reads=["masks"]', 'reads=["frames"]')
    segment = "segment", clip(length=2), "--stage=invert:INVERT", "--point=0:5,5"
    assert "Your solver takes masks" in command(*segment, expect=2).err


def test_segment_frames_takes_stages_too():
    frames = moving_square(6)[0]
    plain = motionmask.segment_frames(frames, "hu2018")
    inverted = motionmask.segment_frames(frames, "hu2018", stages=["invert:INVERT"])
    assert np.array_equal(inverted, ~plain)


def yielding(array, value):
    """Runs a stage whose array has a value, which is an expression of `frame`."""
    Path("values.py").write_text(
        "import numpy as np\nfrom motionmask import Array, Stage\n"
        f"def compute(inputs, _): return ({{'v': {value}}} for frame in inputs.frames)\n"
        f"S = Stage(name='own', reads=['frames'], writes={{'v': Array({array})}}, compute=compute)"
    )
    settings = load_settings("hu2018", stages=["values:S"])
    store = Store.in_memory()
    pipeline = make_pipeline(Source.of_arrays(moving_square(10)[0]), settings, store)
    Loop(pipeline, store).complete(["own"])
    return store.result(pipeline.ids["own"]).read("v", range(10))


@pytest.mark.parametrize(
    ("array", "value", "cause"),
    [
        ("(), 'uint8', ''", "np.int64(326)", "326, but uint8 holds whole numbers from 0 to 255"),
        ("('i',), 'uint8', ''", "np.array([1, -1])", "value -1"),
        ("(), 'int32', ''", "0.7", "value 0.7"),
        ("(), 'int32', ''", "np.nan", "value nan"),
        ("(), 'int16', '', scale=0.01", "400", "-327.67 to 327.67"),
        ("(), 'int16', '', scale=0.01", "np.nan", "value nan"),
        ("(), 'float16', ''", "1e6", "value 1000000"),
        ("(), 'float32', ''", "1j", "complex"),
        ("('i',), 'int32', ''", "np.ones(1 + frame // 8)", r"shape \(2,\) in one frame and \(1,\)"),
        ("('i',), 'int32', ''", "np.ones(1 + frame % 2)", r"shape \(2,\) in one frame and \(1,\)"),
    ],
)
def test_a_value_that_would_not_come_back_is_refused(array, value, cause):
    with pytest.raises(ValueError, match=rf"own\.v .*{cause}"):
        yielding(array, value)


@pytest.mark.parametrize(
    ("array", "value", "stored"),
    [
        ("(), 'uint8', ''", "255.0", 255),
        ("(), 'uint8', ''", "True", 1),
        ("(), 'float32', ''", "np.nan", np.nan),
        ("(), 'float32', ''", "-np.inf", -np.inf),
        ("(), 'uint8', '', scale=0.5", "127.2", 127),
    ],
)
def test_a_value_that_fits_comes_back(array, value, stored):
    np.testing.assert_array_equal(yielding(array, value), np.full(10, stored))


def test_a_filter_that_changes_the_mask_but_not_the_score_is_refused():
    edit("invert.py", '"mask": score > 0.5', '"mask": score > 2')
    with pytest.raises(ValueError, match=r"invert\.mask is not where invert\.score is above 0\.5"):
        motionmask.segment_frames(moving_square(3)[0], "hu2018", stages=["invert:INVERT"])


@pytest.mark.slow
def test_a_stage_that_extends_the_search_path_has_one_key_that_covers_its_helper(pipeline):
    stored_clip()
    Path("lib").mkdir()
    Path("helper.py").rename("lib/far_helper.py")
    extension = f"import sys\nsys.path.insert(0, {str(Path('lib').absolute())!r})\n"
    edit("area.py", "from helper", f"{extension}from far_helper")
    program = (
        "import motionmask\n"
        f"tree = motionmask.open('clip.mp4', 'hu2018', settings={WINDOWS}, stages=['area:AREA'])\n"
        "print(int(tree['area'].pixels[0] - tree['masks'].mask[0].sum()))"
    )

    pipeline(*SEGMENT)
    edit("lib/far_helper.py", "0", "5")
    assert pipeline(*SEGMENT).computed == {"area": 20}
    with Running([sys.executable, "-c", program]) as fresh:
        assert fresh.finish().out == "5\n"


FIELDS = """
from motionmask import STAGES, Array, Stage, WholeVideo

def cut_at_4(inputs, _):
    return ({"shot": t >= 4, "change": 0, "time": t / 25} for t in inputs.frames)

def mean_of(name):
    return lambda inputs, _: ({"mean": each.mean()} for each in inputs.stack(name, inputs.frames))

MEAN = {"mean": Array((), "float32", "The mean")}
CUTS = Stage(
    name="shots", reads=[], writes=STAGES["shots"].writes, compute=cut_at_4,
    unit=WholeVideo(), timeline="cuts",
)
LIGHT = Stage(
    name="light", reads=["frames"], writes=MEAN, compute=mean_of("frames.image"),
    decoded=True, product=True,
)
AFTER = Stage(name="after", reads=["light"], writes=MEAN, compute=mean_of("light.mean"))
SHARE = Stage(
    name="share", reads=["masks"], writes=MEAN, compute=mean_of("masks.mask"), within_shot=True
)
"""


def loop_with(names, store, **options):
    Path("fields.py").write_text(FIELDS)
    settings = load_settings("hu2018", stages=[f"fields:{name}" for name in names])
    source = Source.of_arrays(moving_square(16)[0])
    return Loop(make_pipeline(source, settings, store, **options), store)


def test_a_stage_may_give_the_cuts_and_keep_to_its_shot():
    store, mask = Store.in_memory(), moving_square(16)[1][1]
    plain = loop_with(["CUTS", "SHARE"], store)
    plain.complete(["share"])
    corrected = loop_with(["CUTS", "SHARE"], store, given={1: mask})
    corrected.complete(["share"])

    assert corrected.ingest().timeline.cuts == [4]
    assert corrected.tally.computed == {"diffusion": 4, "focus": 4, "masks": 8, "share": 8}
    shares = store.result(corrected.pipeline.ids["share"]).read("mean", range(16))
    assert shares[1] == pytest.approx(mask.mean())
    assert shares[8:].all()


def test_a_decoded_product_needs_no_stored_frames_and_is_not_dropped():
    store = Store.in_memory()
    lean = replace(loop_with([], store), drops=True)
    lean.ingest()
    lean.drop_intermediates()
    lean = replace(loop_with(["LIGHT", "AFTER"], store), drops=True)

    lean.complete(["light"])
    assert lean.tally.computed == {"light": 16}
    lean.drop_intermediates()

    light = store.result(lean.pipeline.ids["light"]).read("mean", range(16))
    np.testing.assert_allclose(light, np.mean(moving_square(16)[0], axis=(1, 2, 3)), rtol=1e-5)
