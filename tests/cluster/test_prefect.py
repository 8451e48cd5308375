"""What a Prefect server gets to see, and deployments."""

import re
import sys
from pathlib import Path

from commands import Running
from prefect.client.orchestration import SyncPrefectClient
from tiny import HU, WINDOWS, clip


def test_a_run_has_readable_tasks_logs_and_a_summary_in_the_ui(pipeline, prefect_url, request):
    pipeline("segment", clip("walking {dog}.mp4", 6), *HU)
    with SyncPrefectClient(prefect_url) as client:
        [run] = [run for run in client.read_flow_runs() if run.name == "walking {dog}"]
    assert run.state.is_completed()
    assert run.parameters["request"]["preset"] == "hu2018"

    with pipeline.start("ui", "--port", 0, PREFECT_API_URL="") as ui:
        address = re.search(r"http://127\.0\.0\.1:\d+", ui.process.stdout.readline())[0]
        page, outside = request.getfixturevalue("browser").new_page(), []
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(address), lambda r: outside.append(r) or r.abort()
        )
        page.goto(f"{address}/v2/runs/flow-run/{run.id}")
        page.get_by_text(re.compile("Frames computed: .*diffusion 6")).first.wait_for()
        page.get_by_role("tab", name="Task Runs").click()
        for phase in ("ingest", "analyse", "solve", "export"):
            page.get_by_text(f"{phase} walking {{dog}}").first.wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Summary").first.wait_for()
    assert outside == []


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
    assert deployment.entrypoint == "motionmask.flows.deployment.segment"
    assert len(list(Path("out/masks/clip").iterdir())) == 4
