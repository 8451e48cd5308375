"""Choosing the Prefect server, and keeping Prefect from calling anybody else."""

import logging
import os
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from ..environment import environment
from ..errors import MotionmaskError, UsageError
from ..urls import cache_folder, make_private
from .process import Child, Kept

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # Runs log to the server. The terminal has our own progress bars and messages.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


class ServerFailed(MotionmaskError):
    """The private server did not start or refused a request, perhaps because of its database."""


def named_server() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def new_password() -> str:
    return f"motionmask:{secrets.token_hex(16)}"


_password = cache(new_password)


def private_server(
    port: int = 0, *, with_ui: bool = False, password: str = "", home: Path | None = None
) -> Child:
    """A server on loopback. By default its `home` has the history of all the user's runs."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PREFECT")
    }
    settings = {
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        # So that no web page open in the user's browser may talk to it.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(cache_folder("prefect-ui")),
        # One at a time, recording the tasks' states takes most of the server's work.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "3",
        # Automations and their feed of events are of use only on a server that stays up.
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": str(with_ui),
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(with_ui),
        **({"PREFECT_SERVER_API_AUTH_STRING": password} if password else {}),
    }
    arguments = [str(port), *(["--ui"] if with_ui else [])]
    variables = (
        inherited | QUIET | settings | {"PREFECT_HOME": str(home or _own_home()), "no_proxy": "*"}
    )
    return Child(f"{__package__}.local_prefect", *arguments, environment=variables)


@contextmanager
def connect(is_finished: Callable[[], bool], *, keeps_history: bool = True) -> Iterator[None]:
    """Within this, flows run on the server that `PREFECT_API_URL` names, or on a private one.

    `is_finished` says whether the work is done, so that a server that dies costs only its history.
    """
    if url := named_server():
        with environment(QUIET | _proxy_variables(url)), _pointed_at({"PREFECT_API_URL": url}):
            yield
        return
    with ExitStack() as stack:
        home = None
        if not keeps_history:
            home = Path(stack.enter_context(TemporaryDirectory(prefix="motionmask-")))
        server = _connect_privately(stack, home)
        from httpx import HTTPError

        try:
            yield
        except MotionmaskError:
            raise
        except Exception as error:
            if server.is_running() and not isinstance(error, HTTPError):
                raise
            if server.is_running():
                problem = f"The private Prefect server failed: {_reply(error)}."
            else:
                problem = "The private Prefect server died."
            if not is_finished():
                if server.is_running():
                    raise ServerFailed(problem) from error
                raise MotionmaskError(f"{problem} Run the command again to resume.") from error
            logging.getLogger("motionmask").warning(f"{problem} Only the run's history is lost.")


def _reply(error: Exception) -> str:
    reply = getattr(error, "response", None)
    return type(error).__name__ if reply is None else f"{reply.status_code} {reply.text:.200}"


def _connect_privately(stack: ExitStack, server_home: Path | None) -> Child:
    password, home = _password(), _own_home()
    start = partial(private_server, password=password, home=server_home)
    server = (
        stack.enter_context(start())
        if server_home
        else stack.enter_context(Kept("prefect", start, home)).child
    )
    users = dict.fromkeys(name for name in os.environ if name.startswith("PREFECT"))
    own = {"PREFECT_HOME": str(home), "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL"}
    stack.enter_context(environment(users | QUIET | own | _proxy_variables("http://127.0.0.1")))
    with chdir(home):  # Prefect reads `.env` and TOML files in the working folder.
        import_module("prefect.flow_engine")  # Takes seconds, as the server's start does.
        stack.enter_context(_giving_up_quietly())
        try:
            address = server.address()
        except MotionmaskError as error:
            raise ServerFailed(str(error)) from None
        settings = {
            "PREFECT_API_URL": f"{address}/api",
            "PREFECT_API_KEY": None,
            "PREFECT_API_AUTH_STRING": password,
            "PREFECT_CLIENT_MAX_RETRIES": 0,  # It is up, or it will not come back.
        }
        stack.enter_context(_pointed_at(settings))
    return server


@contextmanager
def _giving_up_quietly() -> Iterator[None]:
    """Or a dead server costs seconds for each event, and an error message for each line of log."""
    from prefect.events.clients import PrefectEventsClient
    from prefect.events.worker import EventsWorker

    EventsWorker.set_client_override(PrefectEventsClient, reconnection_attempts=1)
    before, logging.raiseExceptions = logging.raiseExceptions, False
    try:
        yield
    finally:
        logging.raiseExceptions = before
        EventsWorker.set_client_override(None)


@contextmanager
def _pointed_at(settings: Mapping[str, object]) -> Iterator[None]:
    """Prefect reads the environment once, on import, and the caller may have done that."""
    with ExitStack() as stack:
        try:
            import prefect.settings
            from prefect.client.orchestration import get_client
            from prefect.events.worker import EventsWorker
            from prefect.logging.handlers import APILogWorker

            wanted = {name: value for name, value in QUIET.items() if "TELEMETRY" in name}
            updates = {getattr(prefect.settings, k): v for k, v in {**wanted, **settings}.items()}
            stack.enter_context(prefect.settings.temporary_settings(updates))
            client = get_client(sync_client=True)
        except (ValueError, ImportError) as error:
            raise UsageError(
                f"Prefect cannot use its settings or the proxy: {' '.join(str(error).split())} "
                "Correct that, or unset PREFECT_API_URL."
            ) from None
        with client:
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


def _own_home() -> Path:
    """Away from the user's own profiles and database."""
    home = cache_folder("prefect").absolute()
    try:
        make_private(home)
        TemporaryFile(dir=home).close()
    except OSError as error:
        raise UsageError(
            f"{home} cannot hold the history of runs: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from None
    return home


def _proxy_variables(url: str) -> dict[str, str]:
    """Prefect's HTTP client fails on proxy settings that it cannot parse, needed or not.

    Python reads `no_proxy` first. The S3 client reads `NO_PROXY` first, and keeps its proxy. On
    Windows they are one variable, so "*" would take the proxy from the S3 client too.
    """
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    host = urlsplit(url).hostname or ""
    is_direct = host in ("127.0.0.1", "::1", "localhost") or proxy_bypass(host)
    parsable = [each for each in hosts.split(",") if each and not re.search(r":.*/\d|\[", each)]
    if sys.platform == "win32":
        return {"NO_PROXY": ",".join([*parsable, "127.0.0.1", *([host] if is_direct else [])])}
    own = "*" if is_direct else ",".join(parsable)
    return {"NO_PROXY": ",".join(filter(None, [hosts, "127.0.0.1"])), "no_proxy": own}
