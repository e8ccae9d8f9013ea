"""The local server. ECGs are health data, so it answers only this computer's own page."""

import json
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fewbeat.core.errors import FewbeatError
from fewbeat.paper import GRID, LEFT_MM, WAVE_COLOURS
from fewbeat.pipeline.targets import BRIEF_S
from fewbeat.report.cohorts import KIND_WORDS
from fewbeat.report.layout import REPORT_FILE
from fewbeat.report.pages import render
from fewbeat.review.api import Api
from fewbeat.review.drawing import GAINS, SPEEDS
from fewbeat.review.session import Session
from fewbeat.review.sheets import SHEET_SIZES

_LOOPBACK = "127.0.0.1"
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, so that an SSH tunnel works
_MOST_BYTES = 1 << 16
_PAPER = {
    "left_mm": LEFT_MM,
    "speeds": SPEEDS,
    "gains": GAINS,
    "waves": WAVE_COLOURS,
    "brief_s": BRIEF_S,
    "sheet_sizes": SHEET_SIZES,
    "kinds": KIND_WORDS,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'"
)


def serve(run: Path, port: int, announce: Callable[[str, Session], None]) -> None:
    """Serve until interrupted. Port 0 is any free one. `announce` gets the page's address."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise FewbeatError(f"Port {port} is in use or not allowed. Pass another --port, or none.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms
    with listener, closing(Session(run)) as session, suppress(KeyboardInterrupt):
        token = secrets.token_urlsafe(24)
        announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}", session)
        make_server(session, token).run([listener])


def make_server(session: Session, token: str) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(make_app(session, token), log_level="warning", lifespan="off", ws="none")
    )


def make_app(session: Session, token: str) -> ASGIApp:
    api = Api(session)

    def page(request: Request) -> Response:
        nonce = secrets.token_urlsafe(16)
        html = render("review/page.html", nonce=nonce, run=session.path.name, paper=_PAPER, grid=GRID)
        policy = f"{_POLICY}; connect-src 'self'; script-src 'nonce-{nonce}'"
        return HTMLResponse(html, headers=_HEADERS | {"Content-Security-Policy": policy})

    def report(request: Request) -> Response:
        session.save_quietly()
        path = session.path / REPORT_FILE
        return HTMLResponse(path.read_bytes(), headers=_HEADERS | {"Content-Security-Policy": _POLICY})

    async def call(request: Request) -> Response:
        try:
            name, fields = request.path_params["name"], await _read_json(request)
            return _json(await run_in_threadpool(api.call, name, fields))
        except FewbeatError as error:
            return _json({"error": str(error)}, 400)

    routes = [Route("/", page), Route("/api/{name}", call, methods=["POST"])]
    routes.append(Route("/report", report))
    return _guarded(Starlette(routes=routes), token)


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(Request(scope), token)
        await (PlainTextResponse(refusal, 403, _HEADERS) if refusal else app)(scope, receive, send)

    return guard


def _refusal(request: Request, token: str) -> str:
    """Another site could reach this port through the browser, under its own name or with its own Origin."""
    host = request.headers.get("host", "")
    if not _LOCAL_HOST.fullmatch(host) or request.headers.get("origin") not in (None, f"http://{host}"):
        return "fewbeat review answers only its own page, on this computer."
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return "Open the whole address that fewbeat review printed, with its token."
    return ""


async def _read_json(request: Request) -> dict[str, object]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_BYTES:
            raise FewbeatError(f"A request may hold at most {_MOST_BYTES:,} bytes.")
    with suppress(ValueError, RecursionError):
        if isinstance(asked := json.loads(body), dict):
            return asked
    raise FewbeatError("A request must be a JSON object.")


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, _HEADERS, "application/json")
