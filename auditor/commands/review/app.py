"""What the review's server answers. An image is asked for by its row, and never by a path."""

import hmac
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from flask import Flask, Response, abort, request

from auditor.commands.review.browsing import Browsing
from auditor.commands.review.ledger import Ledger, Overtaken
from auditor.constants import JSON, PAGE
from auditor.errors import AuditError
from auditor.report import Report
from auditor.report.decisions import Decision, parse_decisions
from auditor.report.html.links import neighbours
from auditor.report.html.page import render_page
from auditor.report.html.page_data import ImageRecords
from auditor.report.html.place import Served
from auditor.report.source import Source, as_jpeg, for_browser

LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # A tunnel has its own port.
THUMBNAIL = 256
HEADERS = {
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


def make_app(report: Report, source: Source, ledger: Ledger, token: str) -> Flask:
    app, browsing, records = (
        Flask(__name__, static_folder=None),
        Browsing(report),
        ImageRecords(report),
    )
    folder, table = ledger.file.parent, report.samples
    page = render_page(report, folder, Served(token, browsing.offers()))

    def edition() -> int:
        with suppress(OSError):
            return (folder / JSON).stat().st_mtime_ns
        return 0

    first_edition = edition()

    @app.before_request
    def guard() -> None:
        has_token = hmac.compare_digest(request.args.get("token", "").encode(), token.encode())
        if not (has_token and LOOPBACK.fullmatch(request.headers.get("Host", ""))):
            abort(403, "Open the whole address that `audit review` printed, with its token.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(AuditError)
    def refused(error: AuditError) -> tuple[dict, int]:
        return {"error": str(error)}, 409

    @app.get("/")
    def index() -> bytes:
        return page

    @app.get("/other/<name>")
    def other(name: str) -> bytes:
        return (
            (folder.parent / name / PAGE).read_bytes() if name in neighbours(folder) else abort(404)
        )

    def read(row: int) -> bytes:
        if row >= len(table) or not table["readable"][row]:
            abort(404)
        return source.read(table["path"][row], table["content_hash"][row])

    @app.get("/original/<int:row>")
    def original(row: int) -> Response:
        data, kind = for_browser(read(row))
        return Response(data, mimetype=f"image/{kind}")

    small = lru_cache(4096)(lambda row: as_jpeg(read(row), THUMBNAIL))

    @app.get("/thumbnail/<int:row>")
    def thumbnail(row: int) -> Response:
        return Response(small(row), mimetype="image/jpeg")

    @app.post("/find")
    def find() -> list[int]:
        return browsing.find(request.get_json())

    @app.post("/images")
    def images() -> list[dict[str, Any]]:
        return records.of(request.get_json())

    @app.get("/decisions")
    def decisions() -> dict[str, Any]:
        version, found = ledger.read()
        is_known = version == request.args.get("version")
        return {
            "version": version,
            "outdated": edition() != first_edition,
            "decisions": None if is_known else [one.stored() for one in found],
        }

    @app.post("/decisions")
    def decide() -> dict[str, str]:
        def parsed(entry: dict | None) -> Decision | None:
            return parse_decisions([entry], "the request")[0] if entry else None

        try:
            before, after = ledger.change(
                [(parsed(old), parsed(new)) for old, new in request.get_json()]
            )
        except Overtaken as path:
            raise AuditError(
                f"{path} was just decided in another tab, and that choice stands."
            ) from None
        return {"before": before, "version": after}

    return app
