"""What a Prefect server gets to see, and deployments."""

import re
import sys
from dataclasses import fields
from inspect import signature
from pathlib import Path

import httpx
import pytest
from commands import Running, markers, wait_until
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
from prefect.flows import load_flow_from_entrypoint
from tiny import HU, WINDOWS, clip

import motionmask
from motionmask.cli import app
from motionmask.flows.segment import segment
from motionmask.tasks.runs.request import Request


def test_the_flow_takes_every_option_of_the_command():
    parameters = list(signature(segment.fn).parameters)
    options = set(signature(app.segment).parameters)

    assert set(parameters) == {field.name for field in fields(Request)}
    assert options - set(parameters) == {"dry_run", "as_json"}
    assert segment.parameters.properties["min_event"]["default"] == 0.2


def test_corrections_may_be_larger_than_prefects_parameters(pipeline, scheduler):
    path = [[10 + step / 301, 20 + step / 703] for step in range(9000)]
    strokes = [{"kind": "paint", "frame": at, "path": path, "radius": 3} for at in (1, 2)]
    options = {"scheduler": scheduler, "settings": {"frames.enlarge": 1}}

    result = motionmask.segment(clip(length=4), "fast", corrections=strokes, **options)

    assert result.mask[1:3, 32, 39].all()


def test_prefect_starts_each_phase_and_has_a_policy_for_retries(pipeline, prefect_url):
    pipeline("segment", clip("timed.mp4", 6), "--frames", "1:5", *HU)
    with SyncPrefectClient(prefect_url) as client:
        [run] = [run for run in client.read_flow_runs() if run.name == "timed"]
        its_own = FlowRunFilter(id=FlowRunFilterId(any_=[run.id]))

        def completed():
            found = client.read_task_runs(flow_run_filter=its_own)
            return {task.name: task for task in found if task.state.is_completed()}

        wait_until(lambda: len(completed()) == 5)
        tasks = completed()

    def first_marker(stage):
        return min(time for path, time in markers("store").items() if stage in str(path)) / 1e9

    assert run.parameters["frames"] == "1:5"
    assert run.start_time <= tasks["ingest timed"].start_time
    assert tasks["ingest timed"].start_time.timestamp() < first_marker("frames-")
    assert tasks["solve timed"].start_time.timestamp() < first_marker("diffusion-")
    for phase in ("ingest", "analyse", "solve", "export"):
        assert tasks[f"{phase} timed"].empirical_policy.retries == 2


def test_more_inputs_than_fit_in_the_parameters(pipeline, prefect_url, monkeypatch):
    monkeypatch.setattr("motionmask.flows.launch.MOST_INPUTS", 1)
    pipeline("segment", clip("# one.mp4", 3), clip("two .mp4", 4), *HU)

    assert {path.name for path in Path("motionmask-out/masks").iterdir()} == {"# one", "two "}
    with SyncPrefectClient(prefect_url) as client:
        assert "2 inputs" in [run.name for run in client.read_flow_runs()]


@pytest.mark.slow
def test_a_run_has_readable_tasks_logs_and_a_summary_in_the_ui(pipeline, prefect_url, request):
    pipeline("segment", clip("walking {dog}.mp4", 6), *HU)
    with SyncPrefectClient(prefect_url) as client:
        [run] = [run for run in client.read_flow_runs() if run.name == "walking {dog}"]
    assert run.state.is_completed()
    assert run.parameters["preset"] == "hu2018"

    with pipeline.start("ui", "--port", 0, PREFECT_API_URL="") as ui:
        address = re.search(r"http://127\.0\.0\.1:\d+", ui.process.stdout.readline())[0]
        password = ui.process.stdout.readline().split()[-1]
        assert httpx.post(f"{address}/api/flow_runs/filter").status_code == 401
        page, outside = request.getfixturevalue("browser").new_page(), []
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(address), lambda r: outside.append(r) or r.abort()
        )
        page.goto(f"{address}/v2/runs")
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        page.get_by_text("walking {dog}").first.wait_for()
        page.goto(f"{address}/v2/runs/flow-run/{run.id}")
        page.get_by_text(re.compile("Frames computed: .*diffusion 6")).first.wait_for()
        page.get_by_role("tab", name="Task Runs").click()
        for phase in ("ingest", "analyse", "solve", "export"):
            page.get_by_text(f"{phase} walking {{dog}}").first.wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Summary").first.wait_for()
    assert outside == []


@pytest.mark.slow
def test_the_deployment_runs_when_asked(pipeline, prefect_url, scheduler):
    parameters = {"inputs": [str(clip(length=4).absolute())], "out": str(Path("out").absolute())}
    parameters |= {"preset": "hu2018", "settings": WINDOWS, "scheduler": scheduler}
    serve = [sys.executable, "-m", "motionmask.flows.deployment"]

    with (
        Running(serve, {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}) as server,
        SyncPrefectClient(prefect_url) as client,
    ):
        server.wait_for(lambda: any(d.last_polled for d in client.read_deployments()), every=1)
        [deployment] = client.read_deployments()
        run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
        server.wait_for(lambda: client.read_flow_run(run.id).state.is_final(), every=1)
        state = client.read_flow_run(run.id).state

    assert state.is_completed(), state.message
    for entry_point in (deployment.entrypoint, "motionmask.flows.deployment.segment"):
        assert load_flow_from_entrypoint(entry_point) is segment
    assert len(list(Path("out/masks/clip").iterdir())) == 4
