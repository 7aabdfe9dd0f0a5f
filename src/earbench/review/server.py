"""The server of the review page. It answers only on loopback, and only to who has its token.

A request names a detection by its number, and never a path, so nothing but the drawn clips can be
read. `Host` is checked, since another site's name can be made to point at this machine.
"""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from importlib.resources import files
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from earbench.commands.review.session import Queue, Session
from earbench.errors import EarbenchError
from earbench.report.words import printable
from earbench.review.clips import Clip, cut_clip

_LOOPBACK = "127.0.0.1"
_MOST_BODY_BYTES = 65_536
_ZOOMS, _SLOWDOWNS = range(-4, 5), (1, 2, 4, 10, 20)


def serve(
    session: Session, port: int, on_ready: Callable[[str], None], *, hide_scores: bool
) -> None:
    """Serve the page until Ctrl-C. `on_ready` is given its address."""
    token = secrets.token_urlsafe(24)
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise EarbenchError(f"--port {port}: {error.strerror}. Choose another.") from error
    # Small answers would otherwise wait for the browser to acknowledge their headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        make_app(session, token, hide_scores=hide_scores), log_level="warning", lifespan="off"
    )
    with listening, suppress(KeyboardInterrupt):
        on_ready(f"http://{_LOOPBACK}:{listening.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listening])


def make_app(session: Session, token: str, *, hide_scores: bool = False) -> Starlette:
    """Return the application, which demands `token` of every request."""
    views, nonce = _Views(session, hide_scores), secrets.token_urlsafe(16)
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
        "img-src blob: data:; media-src blob:; connect-src 'self'; frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    headers |= {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}

    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if not secrets.compare_digest(
            request.query_params.get("token", "").encode(errors="replace"), token.encode()
        ):
            return PlainTextResponse("Open the address that `earbench review` printed.", 403)
        response = await answer(request)
        response.headers.update(headers)
        return response

    def explain(request: Request, error: Exception) -> Response:
        return PlainTextResponse(printable(str(error)), 422)

    def page(request: Request) -> Response:
        html, style, script = (
            files(__package__).joinpath(f"page.{x}").read_text("utf-8")
            for x in ("html", "css", "js")
        )
        html = html.replace("<style></style>", f'<style nonce="{nonce}">{style}</style>')
        return HTMLResponse(
            html.replace("<script></script>", f'<script nonce="{nonce}">{script}</script>')
        )

    return Starlette(
        routes=[
            Route("/", page),
            Route("/labels", views.labels),
            Route("/labels/{label:int}", views.items),
            Route("/labels/{label:int}/calibration", views.calibration),
            Route("/labels/{label:int}/more", views.more, methods=["POST"]),
            Route("/items/{item:int}/verdict", views.verdict, methods=["POST"]),
            Route("/items/{item:int}/picture", views.picture),
            Route("/items/{item:int}/sound", views.sound),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=guard),
        ],
        exception_handlers={EarbenchError: explain, OSError: explain},
    )


class _Views:
    """The answers to requests. They run in threads, and take turns with the session."""

    def __init__(self, session: Session, hide_scores: bool) -> None:
        self._session, self._hide_scores, self._turn = session, hide_scores, threading.Lock()
        self._clip = lru_cache(8)(self._cut)

    def labels(self, request: Request) -> Response:
        session, rule = self._session, self._session.rule
        with self._turn:
            labels = [
                {
                    "name": printable(x.label),
                    "total": len(x.rows),
                    "drawn": len(x.drawn),
                    "heard": sum(bool(session.verdict_on(item)) for item in x.drawn),
                }
                for x in session.queues
            ]
        aim = rule and f"a {rule.name} of {rule.target:g}"
        return JSONResponse({"labels": labels, "aim": aim, "hideScores": self._hide_scores})

    def items(self, request: Request) -> Response:
        with self._turn:
            rows = {
                x: self._session.verdict_on(x) or self._session.cells(x)
                for x in self._queue(request).drawn
            }
        shown = (
            "file",
            "start",
            "end",
            "low",
            "high",
            "score",
            "mistake",
            "verdict",
            "heard_as",
            "note",
        )
        return JSONResponse(
            [
                {"id": x} | {key: printable(row.get(key, "")) for key in shown}
                for x, row in rows.items()
            ]
        )

    def calibration(self, request: Request) -> Response:
        with self._turn:
            found = self._session.calibration(self._queue(request))
        return JSONResponse(found and asdict(found) | {"label": ""})

    def more(self, request: Request) -> Response:
        with self._turn:
            self._session.draw_more(self._queue(request))
        return self.items(request)

    async def verdict(self, request: Request) -> Response:
        item = self._item(request)
        if int(request.headers.get("content-length", _MOST_BODY_BYTES)) >= _MOST_BODY_BYTES:
            raise HTTPException(413)
        try:
            body = await request.json()
            texts = [body["verdict"], body.get("heard_as", ""), body.get("note", "")]
            "".join(texts).encode()
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise HTTPException(400) from error

        def save() -> None:
            with self._turn:
                self._session.judge(item, *texts)

        await run_in_threadpool(save)
        return JSONResponse(None)

    def picture(self, request: Request) -> Response:
        clip = self._clip(self._item(request), _choice(request, "zoom", _ZOOMS, 0))
        facts: dict[str, Any] = {
            "start": clip.start,
            "seconds": clip.audio.duration,
            "top": clip.top_hz,
        }
        facts["ultrasonic"] = int(clip.is_ultrasonic)
        return Response(
            clip.picture(),
            headers={f"X-{x}": str(y) for x, y in facts.items()},
            media_type="image/jpeg",
        )

    def sound(self, request: Request) -> Response:
        clip = self._clip(self._item(request), _choice(request, "zoom", _ZOOMS, 0))
        return Response(clip.sound(_choice(request, "slow", _SLOWDOWNS, 1)), media_type="audio/wav")

    def _cut(self, item: int, zoom: int) -> Clip:
        events = self._session.events
        start, end, high = (float(x[item]) for x in (events.start, events.end, events.high))
        return cut_clip(self._session.audio[events.file[item]], start, end, high, zoom)

    def _queue(self, request: Request) -> Queue:
        if (number := request.path_params["label"]) >= len(self._session.queues):
            raise HTTPException(404)
        return self._session.queues[int(number)]

    def _item(self, request: Request) -> int:
        if not self._session.is_drawn(item := int(request.path_params["item"])):
            raise HTTPException(404)
        return item


def _choice(request: Request, name: str, allowed: range | tuple[int, ...], usual: int) -> int:
    text = request.query_params.get(name, str(usual))
    if text not in map(str, allowed):
        raise HTTPException(400)
    return int(text)
