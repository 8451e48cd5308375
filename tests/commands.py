"""Running the command line in tests, and comparing what it leaves."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import psutil

from motionmask.cli.app import main

PATIENCE = 240
"""Seconds after which a test counts as hung. It is no measure of speed."""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def computed(self):
        """The first video's computed frames by stage, for the stages that computed any."""
        stages = self.json["videos"][0]["stages"]
        return {name: stage["computed"] for name, stage in stages.items() if stage["computed"]}


class Command:
    """Calls motionmask. `options` go to the commands that run the pipeline."""

    def __init__(self, *options):
        self.options = options

    def __call__(self, *arguments, expect=0):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        argv, on_term = ["motionmask", *self._argv(arguments)], signal.getsignal(signal.SIGTERM)
        with patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
            try:
                main()
            except SystemExit as ending:
                status = ending.code
        signal.signal(signal.SIGTERM, on_term)
        outcome = Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
        assert outcome.status == expect, outcome.err
        return outcome

    def start(self, *arguments, **environment):
        """The same as a process of its own."""
        return Running([sys.executable, "-m", "motionmask", *self._argv(arguments)], environment)

    def _argv(self, arguments):
        runs_pipeline = arguments[0] in ("segment", "evaluate", "sweep", "report", "dataset")
        return [*map(str, arguments), *(self.options if runs_pipeline else ())]


class Running:
    """A process whose descendants can be found even after it has died."""

    def __init__(self, argv, environment=()):
        self._tag = uuid4().hex
        self.process = subprocess.Popen(
            argv,
            env=os.environ | dict(environment) | {"MOTIONMASK_TEST_TAG": self._tag},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test runner in the background has Ctrl-C switched off, and would pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            process.kill()
        self.process.communicate()

    def finish(self, expect=0):
        out, err = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == expect, err
        return Outcome(self.process.returncode, out, err)

    def wait_for(self, condition, every=0.05):
        wait_until(lambda: condition() or self.process.poll() is not None, every)
        assert self.process.poll() is None, self.process.communicate()[1]

    def family(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("MOTIONMASK_TEST_TAG") == self._tag
        ]


def wait_until(condition, every=0.1):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)


def contents(folder):
    """Every export's bytes, but for writes that a kill cut short, which nothing reads."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "#" not in path.name)
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    return {
        name: data
        for name, data in found.items()
        if not name.startswith((".motionmask", "summary.csv"))
    }


def chunks(store):
    """The stored arrays' bytes."""
    found = contents(Path(store, "results"))
    return {name: data for name, data in found.items() if not name.endswith("zarr.json")}


def markers(store):
    """When each finished piece was marked done."""
    found = Path(store, "done").glob("*/*/[0-9]*")
    return {path: path.stat().st_mtime_ns for path in found if "#" not in path.name}
