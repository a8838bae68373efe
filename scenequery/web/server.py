"""Assembles the app, and runs it on loopback."""

import socket
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.responses import Response

from scenequery.errors import SceneQueryError
from scenequery.files import StrPath
from scenequery.pipeline.photos.listing import MAX_MEGAPIXELS
from scenequery.pipeline.search.collection import Collection
from scenequery.pipeline.workers import one_blas_thread
from scenequery.web import folder_routes, interview_routes, search_routes, teach_routes
from scenequery.web.guard import Guard
from scenequery.web.replies import explained, reply
from scenequery.web.workspace import GoneError, Workspace

HOST = "127.0.0.1"
MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class _Page(StaticFiles):
    """States each file's type itself. Windows' registry may call a script plain text."""

    def file_response(self, full_path: StrPath, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        if media_type := MEDIA_TYPES.get(Path(full_path).suffix):
            response.headers["content-type"] = media_type
        response.headers["cache-control"] = "no-cache"  # Old scripts must not meet a new server.
        return response


def create_app(
    collection: Collection, update: bool = False, max_megapixels: float = MAX_MEGAPIXELS
) -> FastAPI:
    """With `update`, the folder is indexed and then followed, behind the page."""
    app = FastAPI(title="scenequery", docs_url=None, redoc_url=None, lifespan=_following)
    app.state.workspace = Workspace(collection, update, max_megapixels)
    for routes in (folder_routes, search_routes, interview_routes, teach_routes):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", _Page(directory=Path(__file__).parent / "static", html=True))
    for mistake in (SceneQueryError, OSError, RequestValidationError):
        app.add_exception_handler(mistake, _explain)
    app.add_middleware(Guard)
    return app


def run(app: FastAPI, port: int, open_browser: bool, tell: Callable[[str], None]) -> None:
    """Serve until interrupted."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        raise SceneQueryError(
            f"Cannot listen on port {port}; choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    tell(f"Serving {app.state.workspace.collection.folder} at {address} (Ctrl-C stops it)")
    if open_browser:
        webbrowser.open(address)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    with one_blas_thread():  # Indexing and the browser want the other cores.
        uvicorn.Server(config).run([listener])


@asynccontextmanager
async def _following(app: FastAPI) -> AsyncIterator[None]:
    app.state.workspace.follower.start()
    try:
        yield
    finally:
        app.state.workspace.follower.stop()


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return reply({"error": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    return reply({"error": explained(error)}, 404 if isinstance(error, GoneError) else 400)
