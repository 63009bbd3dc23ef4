"""Serves the page and a session, to this machine alone, and only under a secret path."""

import contextlib
import logging
import os
import re
import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, abort, jsonify, request, send_from_directory
from waitress.server import create_server

from cascade.errors import CascadeError
from cascade.labelling.coco import Json
from cascade.labelling.labels import Conflict, hidden_beside
from cascade.labelling.session import Session

LOOPBACK = "127.0.0.1"
# Another name is a web site that has pointed itself here. A tunnel may change the port.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
MAX_REQUEST_BYTES = 8 << 20
THREADS = 6  # the connections that a browser opens


def make_app(session: Session, token: str, finish: Callable[[], None]) -> Flask:
    app = Flask(__name__, static_folder=None)
    picture = f"/{token}/pictures/<int(max={len(session.paths) - 1}):index>"

    @app.before_request
    def guard() -> None:
        if not OWN_HOST.fullmatch(request.headers.get("Host", "")):
            abort(403, "This page is served only as localhost.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(
                403, "This link is stale or incomplete. Open the one that `cascade label` printed."
            )

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(CascadeError)
    def refuse(error: CascadeError) -> tuple[Json, int]:
        return {"error": str(error)}, 409 if isinstance(error, Conflict) else 422

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def page(name: str = "index.html") -> Response:
        # Windows' registry may call a script plain text, which a browser then refuses to run.
        kind = "text/javascript" if name.endswith(".js") else None
        return send_from_directory("page", name, mimetype=kind)

    @app.get(f"/{token}/overview")
    def overview() -> Json:
        return session.overview()

    @app.get(f"/{token}/next")
    def next_picture() -> Json:
        return {"index": session.next(request.args.getlist("passed", int))}

    @app.get(picture)
    def get_picture(index: int) -> Json:
        return session.picture(index)

    @app.put(f"/{token}/pictures")
    def put_pictures() -> Json:
        return {"revisions": session.put(request.get_json())}

    @app.get(f"{picture}/image")
    def image(index: int) -> Response:
        return Response(session.jpeg(index, "small" in request.args), mimetype="image/jpeg")

    @app.get(f"{picture}/proposals")
    def proposals(index: int) -> Json:
        return session.proposals(index)

    @app.post(f"/{token}/classes")
    def change_class() -> Json:
        sent = request.get_json()
        if not (isinstance(sent, dict) and all(isinstance(word, str) for word in sent.values())):
            abort(400, "A class needs a name.")
        return {"ticket": session.change_class(sent.get("old"), sent.get("new"), sent.get("undo"))}

    @app.route(f"/{token}/training", methods=["POST", "DELETE"])
    def training() -> Json:
        (session.final_model.start if request.method == "POST" else session.final_model.stop)()
        return session.final_model.report

    @app.post(f"/{token}/finish")
    def end() -> Response:
        response = jsonify({})
        response.call_on_close(finish)
        return response

    return app


def _listen(port: int, memo: Path) -> tuple[socket.socket, str]:
    """The socket and the token: those of the last run if possible, so that its tab can save.

    `memo` keeps them, and is trusted only if no other user can read it.
    """
    listener, token = None, secrets.token_urlsafe(16)
    with contextlib.suppress(OSError, ValueError, OverflowError):
        if os.name == "nt" or not memo.stat().st_mode & 0o077:
            last_port, token = memo.read_text().split()
            listener = socket.create_server((LOOPBACK, port or int(last_port)))
    try:
        listener = listener or socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise CascadeError(
            f"cannot listen on port {port}: {error.strerror}. Give another --port, or none."
        ) from None
    with contextlib.suppress(OSError):
        memo.unlink(missing_ok=True)
        memo.touch(0o600, exist_ok=False)
        memo.write_text(f"{listener.getsockname()[1]} {token}\n")
    return listener, token


def serve(session: Session, port: int, announce: Callable[[str], None]) -> None:
    """Until the page says that it has finished, or Ctrl-C. Port 0 is the last one, or any."""
    listener, token = _listen(port, hidden_beside(session.labels.path, "link"))
    finished = threading.Event()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a busy moment is no news
    server = create_server(
        make_app(session, token, finished.set),
        sockets=[listener],
        threads=THREADS,
        max_request_body_size=MAX_REQUEST_BYTES,
    )
    with session:
        threading.Thread(target=server.run, name="server", daemon=True).start()
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        try:
            while not finished.wait(0.5):  # Windows delivers Ctrl-C only between waits
                pass
        finally:
            server.task_dispatcher.shutdown()  # lets a save in progress end
