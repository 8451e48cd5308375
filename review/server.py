"""The page's routes, and serving them on loopback."""

import os
import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..configs.corrections import parse_correction
from ..errors import MotionmaskError, UsageError
from ..media.search import printable
from ..urls import storage_errors
from . import access
from .batch import Batch
from .history import ExportChoice
from .pictures import View
from .session import Session

MOST_BODY_BYTES = 1_000_000
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}

Endpoint = Callable[[Request], Awaitable[Response]]
Answer = Callable[[Session, Any], object]
"""It takes the query or the posted JSON."""


class _VideoQuery(BaseModel):
    video: int | None = None


class _FrameQuery(BaseModel):
    frame: int
    view: View = "overlay"
    draft: bool = False


class _StateQuery(BaseModel):
    known: int | None = None


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Port {port} cannot be used: {reason}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms.
    return listener


def make_server(batch: Batch, token: str) -> uvicorn.Server:
    config = uvicorn.Config(
        make_app(batch, token),
        headers=access.HEADERS,
        log_level="error",
        ws="none",
        lifespan="off",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config)


def make_app(batch: Batch, token: str) -> Starlette:
    def picture(session: Session, query: dict[str, Any]) -> object:
        asked = _FrameQuery.model_validate(query)
        return session.picture(asked.frame, asked.view, draft=asked.draft)

    def change(action: Answer) -> Answer:
        return lambda session, body: action(session, body) or session.state()

    reading: dict[str, Answer] = {
        "video": lambda *_: batch.describe(),
        "state": lambda session, query: session.state(_StateQuery.model_validate(query).known),
        "timeline": lambda session, _: session.timeline(),
        "picture": picture,
    }
    changing: dict[str, Answer] = {
        "add": change(lambda session, entry: session.add(parse_correction(entry))),
        "remove": change(lambda session, entry: session.remove(parse_correction(entry))),
        "undo": change(lambda session, _: session.move(-1)),
        "redo": change(lambda session, _: session.move(1)),
        "choose": change(lambda session, body: session.choose(ExportChoice.model_validate(body))),
        "export": change(lambda session, _: session.export()),
        "open": lambda _, body: batch.open(_VideoQuery.model_validate(body).video or 0),
    }
    routes = [
        *_file_routes(token),
        *(Route(f"/api/{name}", _json(batch, read)) for name, read in reading.items()),
        *(
            Route(f"/api/{name}", _json(batch, do), methods=["POST"])
            for name, do in changing.items()
        ),
    ]
    return Starlette(routes=routes, middleware=access.guards(token), max_body_size=MOST_BODY_BYTES)


def _file_routes(token: str) -> list[Route]:
    """A route for each of the page's own files, so that no request names a path."""

    def route(name: str, content: bytes) -> Route:
        async def send(request: Request) -> Response:
            response = Response(content, media_type=_TYPES[PurePath(name).suffix])
            if "token" in request.query_params:
                response.set_cookie(access.cookie_name(request), token, httponly=True)
            return response

        return Route("/" if name == "index.html" else f"/{name}", send)

    shared = files("motionmask.report").joinpath("templates", "base.css")
    own = files(str(__package__)).joinpath("static").iterdir()
    return [route(file.name, file.read_bytes()) for file in [shared, *own]]


def _json(batch: Batch, answer: Answer) -> Endpoint:
    """What `answer` refuses becomes one line of text."""

    def respond(query: object, given: object) -> Response:
        try:
            with storage_errors():
                session = batch.session(_VideoQuery.model_validate(query).video)
                return JSONResponse(answer(session, given))
        except ValidationError as error:
            first = error.errors()[0]
            return PlainTextResponse(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
        except (MotionmaskError, OSError) as error:
            return PlainTextResponse(printable(str(error)), 400)

    async def endpoint(request: Request) -> Response:
        try:
            given = await request.json() if request.method == "POST" else {**request.query_params}
        except (ValueError, RecursionError):
            return PlainTextResponse("The request is not JSON.", 400)
        return await run_in_threadpool(respond, {**request.query_params}, given)

    return endpoint
