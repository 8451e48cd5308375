"""Choosing the Prefect server, and keeping Prefect from calling anybody else."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from platformdirs import user_cache_path

from ..environment import environment
from ..errors import UsageError
from .process import Child

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # Runs log to the server. The terminal has our own progress bars and messages.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def named_server() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def private_server(port: int = 0, *, with_ui: bool = False, password: str = "") -> Child:
    """A server on loopback, with the history of all of this user's runs."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PREFECT")
    }
    settings = {
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        # So that no web page open in the user's browser may talk to it.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(user_cache_path("motionmask") / "prefect-ui"),
        # One at a time, recording the tasks' states takes most of the server's work.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "3",
        # Automations and their feed of events are of use only on a server that stays up.
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": str(with_ui),
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(with_ui),
        **({"PREFECT_SERVER_API_AUTH_STRING": password} if password else {}),
    }
    arguments = [str(port), *(["--ui"] if with_ui else [])]
    variables = inherited | QUIET | _own_home() | settings
    return Child(f"{__package__}.local_prefect", *arguments, environment=variables)


@contextmanager
def connect() -> Iterator[None]:
    """Within this, flows run on the server that `PREFECT_API_URL` names, or on a private one."""
    if url := named_server():
        with environment(QUIET | _no_proxy()), _pointed_at({"PREFECT_API_URL": url}):
            yield
        return
    password = f"motionmask:{secrets.token_hex()}"
    with (
        private_server(password=password) as server,
        environment(QUIET | _no_proxy() | _own_home()),
    ):
        import_module("prefect.flow_engine")  # Takes seconds, as the server's start does.
        settings = {"PREFECT_API_URL": f"{server.address()}/api", "PREFECT_API_KEY": None}
        with _pointed_at(settings | {"PREFECT_API_AUTH_STRING": password}):
            yield


@contextmanager
def _pointed_at(settings: Mapping[str, str | None]) -> Iterator[None]:
    """Prefect reads the environment once, on import, and the caller may have done that."""
    import prefect.settings
    from prefect.client.orchestration import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    wanted = {name: value for name, value in QUIET.items() if "TELEMETRY" in name} | dict(settings)
    updates = {getattr(prefect.settings, name): value for name, value in wanted.items()}
    with prefect.settings.temporary_settings(updates):
        with get_client(sync_client=True) as client:
            if problem := client.api_healthcheck():
                raise UsageError(
                    f"The Prefect server at {client.api_url.host} does not answer "
                    f"({type(problem).__name__}). Start it, or unset PREFECT_API_URL."
                )
        try:
            yield
        finally:
            # Logs and task states travel in the background, and the server is about to stop.
            APILogWorker.drain_all(timeout=5)
            EventsWorker.drain_all(timeout=5)


def _own_home() -> dict[str, str]:
    """Away from the user's own profiles and database."""
    return {"PREFECT_HOME": str(user_cache_path("motionmask") / "prefect")}


def _no_proxy() -> dict[str, str]:
    """Bypass the user's proxy for loopback."""
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, [hosts, "127.0.0.1"])))
