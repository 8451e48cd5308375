"""Writing the reports, and reading them in a browser."""

import json

import numpy as np
from clips import moving_square
from typer.testing import CliRunner

from motionmask.cli.app import app
from motionmask.media.search import find_sources
from motionmask.report.video_page import write_report
from motionmask.tasks.pipeline.keys import make_pipeline
from motionmask.tasks.pipeline.settings import load_settings
from motionmask.tasks.scheduling.loop import Loop

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7}}&amp;猫</script>"
"""With its slash, this names a folder within a folder."""
FRAMES, MASKS = moving_square(8)
PHONE = {"width": 390, "height": 800}
HU = load_settings("hu2018")


def computed(path, store, settings, **options):
    pipeline = make_pipeline(*find_sources([path]), settings, store, **options)
    Loop(pipeline, store).complete(pipeline.steps)
    return pipeline


def report(path, store, out, truth=None, settings=HU, **options):
    return write_report(computed(path, store, settings, **options), store, out, truth)


def overwrite(pipeline, store, stage, **arrays):
    step = pipeline.steps[stage]
    result = store.result(step.id)
    arrays = {name: result.read(name, range(8)) for name in step.writes} | arrays
    entries = [{name: each[frame] for name, each in arrays.items()} for frame in range(8)]
    result.write(range(8), entries, step.writes, 8)


def run(*arguments):
    outcome = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def figures(page):
    return dict(zip(texts(page, ".figures dt"), texts(page, ".figures dd"), strict=True))


def painted(page, title):
    """Where a panel's own picture is not clear, at the clip's size."""
    alpha = page.get_by_alt_text(title, exact=True).evaluate(
        """async image => {
            await image.decode();
            const canvas = new OffscreenCanvas(96, 64).getContext("2d");
            canvas.drawImage(image, 0, 0, 96, 64);
            return [...canvas.getImageData(0, 0, 96, 64).data.filter((_, i) => i % 4 == 3)];
        }"""
    )
    return np.reshape(alpha, (64, 96)) > 60
