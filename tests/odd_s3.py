"""A read-only S3 server on loopback, for what SeaweedFS does not do: odd keys, ETags and delays."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

ETAG = '"00000000000000000000000000000000-1"'
"""Of every object, as some gateways to file systems give."""


class OddS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.written_at, self.delay = {}, 10**9, 0
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that give up close the connection."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query, key = parse_qs(url.query), unquote(url.path).removeprefix("/bucket/")
        time.sleep(server.delay)
        if "list-type" in query:
            prefix = query.get("prefix", [""])[0]
            when = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(server.written_at))
            keys = [key for key in sorted(server.objects) if key.startswith(prefix)]
            keys = [key for key in keys if key > query.get("start-after", [""])[0]]
            deeper = [key for key in keys if "delimiter" in query and "/" in key[len(prefix) :]]
            folders = sorted({key[: key.index("/", len(prefix)) + 1] for key in deeper})
            rows = [
                f"<Contents><Key>{escape(key)}</Key><Size>{len(content)}</Size><ETag>{ETAG}</ETag>"
                f"<LastModified>{when}</LastModified></Contents>"
                for key, content in sorted(server.objects.items())
                if key in keys and key not in deeper
            ]
            rows += [
                f"<CommonPrefixes><Prefix>{escape(f)}</Prefix></CommonPrefixes>" for f in folders
            ]
            self._reply(200, f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode())
        elif (content := server.objects.get(key)) is None:
            self._reply(404)
        elif wanted := self.headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            part = content[first : last + 1]
            span = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
            self._reply(206, part, {"Content-Range": span})
        else:
            self._reply(200, content)

    do_HEAD = do_GET

    def do_PUT(self):
        """As the metadata service of a machine that has no role."""
        self._reply(404)

    def _reply(self, status, body=b"", headers=()):
        self.send_response(status)
        modified = formatdate(self.server.written_at, usegmt=True)
        usual = {"Content-Length": len(body), "ETag": ETAG, "Last-Modified": modified}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self._send(body)

    def _send(self, body):
        """With a delay, a byte at a time."""
        for piece in [bytes([byte]) for byte in body] if self.server.delay else [body]:
            self.wfile.write(piece)
            time.sleep(self.server.delay)

    def log_message(self, *_):
        pass
