"""Keeps other sites out of a server on loopback, which any page in the browser can address."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MOST_UPLOAD_BYTES = 64 * 2**20
SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        app = self.app
        if scope["type"] == "http" and (refusal := _refusal(Headers(scope=scope), scope["path"])):
            app = JSONResponse({"error": refusal[1]}, refusal[0])
        await app(scope, receive, send_safely)


def _refusal(headers: Headers, path: str) -> tuple[int, str] | None:
    host, origin = headers.get("host", ""), headers.get("origin")
    if not _is_loopback(host):
        return 403, "This server answers only to localhost."
    # A link from elsewhere may open the page, but only the page may call the API.
    foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
    if foreign or origin not in (None, f"http://{host}"):
        return 403, "Requests from other sites are refused."
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    if int(headers.get("content-length", 0)) > MOST_UPLOAD_BYTES:
        return 413, f"An upload may be at most {MOST_UPLOAD_BYTES >> 20} MB."
    return None


def _is_loopback(host: str) -> bool:
    try:
        return "@" not in host and urlsplit(f"//{host}").hostname in LOOPBACK_NAMES
    except ValueError:
        return False
