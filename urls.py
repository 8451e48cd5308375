"""Locations on a disk or in S3, which may hold the store, the inputs or the outputs."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError, InvalidPathError
from obstore.store import ObjectStore, S3Store
from platformdirs import user_cache_path

from .errors import StorageError, UsageError

if TYPE_CHECKING:
    from obstore import ObjectMeta

OUTAGE = timedelta(minutes=4)
"""How long a running job waits for a server to come back. Signatures expire after five minutes."""

FIRST_CONTACT = timedelta(seconds=3)

STALL = timedelta(minutes=2)
"""A transfer may take any time, but one that is silent for this long is tried again."""

CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "http1_only", "http2_only", "user_agent"),
    *("timeout", "connect_timeout", "read_timeout"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes"),
)
"""The library reads these from AWS_* variables only as long as it is given none of them."""

KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE")
SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")

_ODD_PART = r"//|(^|/)\.\.?(/|$)|[\x00-\x1f\x7f]"
"""What the storage library refuses in a key."""

DISK_ADVICE = dict.fromkeys(
    (errno.ENOSPC, errno.EDQUOT),
    "Make room, as with `motionmask cache prune`, and run the command again.",
) | {errno.EROFS: "Choose another --store."}


@dataclass(frozen=True)
class Url:
    """An object or a prefix. Credentials and the endpoint come from each process's environment."""

    bucket: str
    key: str = ""

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> "Url":
        return Url(self.bucket, f"{self.key}/{name}".strip("/"))

    def objects(self) -> ObjectStore:
        """All that lies under this prefix."""
        return _connect(self, OUTAGE)

    def check(self) -> None:
        """Raise UsageError soon if the bucket cannot be listed: a typo is no outage."""
        try:
            with storage_errors(), suppress(InvalidPathError):  # The server has answered.
                next(iter(_connect(self, FIRST_CONTACT).list(chunk_size=1)), None)
        except (StorageError, FileNotFoundError) as error:
            advice = (
                "Check the name and the AWS_* variables."
                if any(map(os.environ.get, KEY_VARIABLES))
                else "No credentials are set, and ~/.aws is not read: set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket."
            )
            raise UsageError(f"Cannot reach {self}. {advice} {_redacted(error)}") from None


Location = Path | Url


def locate(text: "str | os.PathLike[str] | Url") -> Location:
    if isinstance(text, Url):
        return text
    scheme, is_url, rest = os.fspath(text).partition("://")
    if not is_url or not scheme.isalnum():
        # Path's own method raises for a file such as ~clip.mp4.
        return Path(os.path.expanduser(text))  # noqa: PTH111
    bucket, _, key = rest.partition("/")
    # The message does not repeat the URL, which may hold a password.
    if scheme.lower() != "s3":
        raise UsageError(f"{scheme}:// addresses are not supported. Give a path or an s3:// URL.")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise UsageError("Write S3 URLs as s3://bucket/key, with credentials in AWS_* variables.")
    if re.search(_ODD_PART, key.strip("/")):
        raise _odd_key(key)
    return Url(bucket, key.strip("/"))


def local_folder(text: str) -> Path:
    """The output folder of a command that cannot write to S3."""
    if "://" in text:
        raise UsageError("Only `segment` writes to URLs. Give -o a folder.")
    return Path(text).expanduser()


def cache_folder(name: str) -> Path:
    return user_cache_path("motionmask") / name


def make_private(folder: Path) -> None:
    """Create the folder if need be, and keep other users out."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # Some disks have no modes to set.
            folder.chmod(0o700)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Shorten the storage library's errors, which quote replies that can hold credentials."""
    try:
        yield
    except InvalidPathError as error:
        raise _odd_key(_key_in(error)) from None
    except BaseError as error:
        for number, advice in DISK_ADVICE.items():
            if f"(os error {number})" in str(error):
                cause = os.strerror(number)
                raise StorageError(f"The store cannot be written: {cause}. {advice}") from None
        raise StorageError(f"Storage failed: {_redacted(error)}") from None


def list_readable(objects: ObjectStore, prefix: str, skipped: dict[str, str]) -> "list[ObjectMeta]":
    """All that can be listed under a prefix. `skipped` gains each odd key, and what it costs.

    One such key fails a whole page of a listing. So this narrows it down to its folder, and lists
    that from behind the key.
    """
    with suppress(InvalidPathError):
        return list(objects.list(prefix).collect())
    with suppress(InvalidPathError):
        level = objects.list_with_delimiter(prefix)
        folders = [each for each in level["common_prefixes"] if each != prefix]
        if len(folders) < len(level["common_prefixes"]):
            skipped["/"] = "the S3 client can read no key that begins with '/'"
        below = (entry for each in folders for entry in list_readable(objects, each, skipped))
        return [*level["objects"], *below]
    offset = None
    while True:
        try:
            return list(objects.list(prefix, offset=offset).collect())
        except InvalidPathError as error:
            key, passed = _key_in(error), offset
            if (offset := _behind(key)) == passed:
                raise  # The server ignores offsets.
            skipped[repr(key)[1:-1]] = (
                "the S3 client can read no key with '//', '.', '..' or a control character in its "
                f"path, nor list what sorts before it in {prefix}/"
            )


def _behind(key: str) -> str:
    """An offset just past all the keys that begin with the same odd part."""
    odd = re.search(_ODD_PART, key)
    stem = key[: odd.end()] if odd else key
    return stem + " " if stem[-1] == "." else stem[:-1] + max(" ", chr(ord(stem[-1]) + 1))


def _key_in(error: InvalidPathError) -> str:
    quoted = re.search(r'Path "(.*?)"( contained|: Encountered)', str(error), re.DOTALL)
    return quoted[1] if quoted else "?"


def _odd_key(key: str) -> UsageError:
    return UsageError(
        f"The S3 key {key!r} has '//', '.' or '..' in its path, or a control character, and the "
        "S3 client can neither list nor read it. Rename it, or name other objects one by one."
    )


def _redacted(error: Exception) -> str:
    text = str(error).partition("\n\n")[0]
    code = re.search(r"<Code>(\w+)</Code>", text)
    text = " ".join([*text.partition("<")[0].split(), *(code.groups() if code else ())])
    for secret in filter(None, map(os.environ.get, SECRETS)):
        text = text.replace(secret, "***")
    return re.sub(r"//[^/@\s]+@", "//***@", text)


@cache
def _connect(url: Url, patience: timedelta) -> ObjectStore:
    endpoints = map(os.environ.get, ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))
    options: Any = {
        "allow_http": next(filter(None, endpoints), "").startswith("http://"),
        # The library's own 30 seconds count the whole transfer. It has no value for "never".
        "timeout": timedelta(days=7),
        "read_timeout": min(STALL, 2 * patience),
    }
    options |= {key: value for key in CLIENT_OPTIONS if (value := os.getenv(f"AWS_{key.upper()}"))}
    first = min(timedelta(seconds=0.1), patience / 100)  # The library panics unless it is shorter.
    backoff = {"init_backoff": first, "max_backoff": patience / 50, "base": 2}
    return S3Store(
        url.bucket,
        prefix=url.key or None,
        client_options=options,
        retry_config={"backoff": backoff, "max_retries": 1000, "retry_timeout": patience},  # pyright: ignore
    )


def is_folder_marker(objects: ObjectStore, entry: "ObjectMeta") -> bool:
    """Consoles make an empty object "name/" for a folder, which a listing shows as "name"."""
    try:
        return not entry["size"] and not (entry["path"] and objects.head(entry["path"]))
    except FileNotFoundError:
        return True
