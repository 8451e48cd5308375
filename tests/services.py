"""Real servers for tests, all on loopback."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

import dask.config
from commands import wait_until
from obstore.exceptions import BaseError
from obstore.store import S3Store

from motionmask.environment import environment

BUCKET = "motionmask"
ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def trusting(cluster):
    """Lets this process and its children name a private cluster as their scheduler."""
    cert, key = cluster.announcement["cert"], cluster.announcement["key"]
    values = {"CA_FILE": cert, "CLIENT__CERT": cert, "CLIENT__KEY": key}
    variables = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": value for name, value in values.items()}
    tls = dask.config.collect_env(variables)["distributed"]["comm"]["tls"]
    settings = {"ca-file": tls["ca_file"], **{f"client.{k}": v for k, v in tls["client"].items()}}
    with (
        environment(variables),
        dask.config.set({f"distributed.comm.tls.{k}": value for k, value in settings.items()}),
    ):
        yield


@cache
def s3_port():
    return free_ports(1)[0]


def s3_environment():
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port()}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": "us-east-1",
    }


class S3Server:
    """SeaweedFS, with one user. It can be stopped and started again on the same data."""

    def __init__(self, folder):
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        user = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        ports = ["master.port", "volume.port", "filer.port"]
        ports += [f"{name}.grpc" for name in (*ports, "s3.port")]
        self._folder = folder
        self._argv = [
            *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3", f"-s3.port={s3_port()}", "-s3.port.iceberg=0", "-s3.config=users.json"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=200", "-volume.max=40"),
            *("-master.electionTimeout=1s", "-volume.preStopSeconds=0"),
            *(f"-{name}={port}" for name, port in zip(ports, free_ports(len(ports)), strict=True)),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(self._argv, cwd=self._folder, stdout=log, stderr=log)
        wait_until(self._accepts_writes)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _accepts_writes(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()[-2000:]
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        with suppress(BaseError, FileNotFoundError):
            config = {name.lower(): value for name, value in s3_environment().items()}
            return S3Store(BUCKET, config=config, **options).put("ready", b"yes")
        return None
