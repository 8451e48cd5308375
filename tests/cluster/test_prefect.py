"""What a Prefect server gets to see, and deployments."""

import re
import sys
from pathlib import Path

import httpx
from commands import Running
from tiny import HU, WINDOWS, clip


def records(prefect_url, kind, **filters):
    return httpx.post(f"{prefect_url}/{kind}/filter", json=filters, timeout=60).json()


def test_a_run_has_readable_tasks_logs_and_a_summary_in_the_ui(pipeline, prefect_url, request):
    pipeline("segment", clip("walking {dog}.mp4", 6), *HU)
    [run] = records(prefect_url, "flow_runs", flow_runs={"name": {"any_": ["walking {dog}"]}})
    assert run["state_type"] == "COMPLETED"
    assert run["parameters"]["request"]["preset"] == "hu2018"

    with pipeline.start("ui", "--port", 0, PREFECT_API_URL="") as ui:
        address = re.search(r"http://127\.0\.0\.1:\d+", ui.process.stdout.readline())[0]
        page, outside = request.getfixturevalue("browser").new_page(), []
        page.set_default_timeout(60_000)
        page.route(
            lambda url: not url.startswith(address), lambda r: outside.append(r) or r.abort()
        )
        page.goto(f"{address}/v2/runs/flow-run/{run['id']}")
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

    with Running(serve, {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}) as server:
        server.wait_for(lambda: records(prefect_url, "deployments"), every=1)
        [deployment] = records(prefect_url, "deployments")
        start = f"{prefect_url}/deployments/{deployment['id']}/create_flow_run"
        run = httpx.post(start, json={"parameters": parameters}, timeout=60).json()

        def state():
            return httpx.get(f"{prefect_url}/flow_runs/{run['id']}", timeout=60).json()["state"]

        server.wait_for(lambda: state()["type"] in ("COMPLETED", "FAILED", "CRASHED"), every=1)
        assert state()["type"] == "COMPLETED", state()["message"]

    assert deployment["entrypoint"] == "motionmask.flows.deployment.segment"
    assert len(list(Path("out/masks/clip").iterdir())) == 4
