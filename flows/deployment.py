"""`python -m motionmask.flows.deployment` serves the flow on the server of `PREFECT_API_URL`."""

import os

from .server import QUIET, named_server

os.environ.update(QUIET)  # Prefect reads these on import.

from prefect.types.entrypoint import EntrypointType

from .segment import segment

if __name__ == "__main__":
    if not named_server():
        raise SystemExit("Set PREFECT_API_URL to the server that is to hold the deployment.")
    segment.serve("segment", limit=1, entrypoint_type=EntrypointType.MODULE_PATH)
