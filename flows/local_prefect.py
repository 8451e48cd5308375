"""The program behind the private Prefect server: `python -m motionmask.flows.local_prefect`.

Prefect's own temporary server takes twice as long to start, and outlives a killed command.
"""

import gc
import os
import socket
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from .process import announce, when_parent_leaves

FLUSH_SECONDS = 5
LOCK_SECONDS = 3


def main(port: int, with_ui: bool) -> None:
    home = Path(os.environ["PREFECT_HOME"])
    os.chdir(home)  # Prefect reads `.env` and TOML files in the working folder.
    serving: list[tuple[Any, threading.Thread]] = []

    def stop() -> None:
        for server, thread in serving:
            server.should_exit = True
            thread.join(FLUSH_SECONDS)

    when_parent_leaves(stop)
    listener = socket.create_server(("127.0.0.1", port))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ["PREFECT_API_URL"] = f"{address}/api"

    # Two first runs would race on the database's migration.
    with FileLock(home / "start.lock"):
        migrated = home / "migrated"
        if not migrated.exists():  # A first migration that was killed leaves half a schema.
            for leftover in home.glob("prefect.db*"):
                leftover.unlink()
        _check_database(home / "prefect.db")

        gc.disable()  # Imports leave no garbage, and looking for it takes a quarter of their time.
        import uvicorn
        from prefect.server.api.server import create_app

        app = create_app(ephemeral=not with_ui, final=True)
        gc.freeze()
        gc.enable()
        # The client retries nothing, so no idle connection may be closed under a request.
        config = uvicorn.Config(
            app, log_level="error", timeout_graceful_shutdown=1, timeout_keep_alive=3600
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                sys.exit(f"Prefect cannot use its database in {home}.")
            time.sleep(0.02)
        migrated.touch()
    serving.append((server, thread))
    announce(address)
    thread.join()


def _check_database(path: Path) -> None:
    """Exit if it cannot be written. Prefect would wait a minute for that, at every request."""
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_SECONDS)) as database:
            database.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        sys.exit(f"{path}: {error}.")


if __name__ == "__main__":
    main(int(sys.argv[1]), with_ui="--ui" in sys.argv)
