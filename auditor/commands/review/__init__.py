"""`audit review`: the report from a local server, with the originals and a file of choices."""

import logging
import os
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress

from werkzeug.serving import make_server

from auditor import wording
from auditor.commands.review.app import make_app
from auditor.commands.review.ledger import Ledger
from auditor.constants import REVIEW
from auditor.errors import AuditError
from auditor.inputs.images.decoding import strict_pillow
from auditor.report import Report
from auditor.report.source import open_images
from auditor.report.text import one_line

HOST = "127.0.0.1"


def serve(report: Report, port: int, opens_browser: bool) -> None:
    if not report.dataset.targets or report.run.compared:
        raise AuditError("That report has no images to review; give one on a dataset.")
    assert report.saved_to
    ledger, token = Ledger(report.saved_to.with_name(REVIEW), report), secrets.token_urlsafe(24)
    app = make_app(report, open_images(report, None), ledger, token)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise AuditError(
            f"Cannot listen on port {port} ({wording.first_line(error)}); give another --port."
        ) from None
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its log would hold the token.
    with listener, strict_pillow(), suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        server, url = (
            make_server(HOST, port, app, threaded=True, fd=listener.fileno()),
            f"http://{HOST}:{port}/?token={token}",
        )
        print(url)
        print(
            one_line(
                f"Each choice is saved to {os.path.relpath(ledger.file)}. Ctrl+C stops the review."
            )
        )
        print(
            f"From another machine, first run there: ssh -L {port}:{HOST}:{port} THIS-HOST",
            flush=True,
        )
        if opens_browser:  # A text browser would wait for a server that has not begun.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.serve_forever()
