"""Who may use the server: the holder of its token, from its own page."""

from secrets import compare_digest

from starlette.authentication import AuthenticationBackend, AuthenticationError
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

HOSTS = ["127.0.0.1", "localhost"]
"""Any other name that leads here was rebound by a foreign page."""

HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
"""Of every response."""


def cookie_name(connection: HTTPConnection) -> str:
    """A browser shares cookies among ports, and two reviews may be open."""
    return f"motionmask-{connection.url.port}"


def guards(token: str) -> list[Middleware]:
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS, www_redirect=False),
        Middleware(
            AuthenticationMiddleware,
            backend=_TokenBackend(token),
            on_error=lambda _, error: PlainTextResponse(str(error), 403),
        ),
    ]


class _TokenBackend(AuthenticationBackend):
    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def authenticate(self, conn: HTTPConnection) -> None:
        own = f"http://{conn.headers['host']}"
        if conn.headers.get("origin", own) != own:
            raise AuthenticationError("Requests from other pages are refused.")
        given = conn.query_params.get("token")
        # Without an origin, a foreign page's pictures and scripts would still carry the cookie.
        is_foreign = conn.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if given is None and (not is_foreign or conn.scope["path"] == "/"):
            given = conn.cookies.get(cookie_name(conn))
        if not compare_digest((given or "").encode(errors="replace"), self._token):
            raise AuthenticationError(
                "This needs its token. Open the address that `motionmask review` printed."
            )
