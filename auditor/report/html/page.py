"""report.html: one file that asks for nothing else."""

import hashlib
import re
import shlex
from base64 import b64encode
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from auditor import wording
from auditor.report import shipping, text
from auditor.report.cleaning import needs_resplit
from auditor.report.files.location import without_location
from auditor.report.html import links
from auditor.report.html.charts import bar_chart, line_chart
from auditor.report.html.matrix import matrix_grid
from auditor.report.html.next_steps import next_steps
from auditor.report.html.page_data import page_data
from auditor.report.html.pictures import Pictures
from auditor.report.html.place import Served, folder_word, home_check
from auditor.report.html.scatter import map_data
from auditor.report.queue import review_queue
from auditor.results import Results

MOST_SERVED = 2000  # Suspects in the page itself; browsing reaches the rest.
# One script, in this order: each file may use what those before it define.
_SCRIPTS = (
    "data report theme choices tiles filters picker zoom deciding viewer blind export browse map "
    "matrix"
)


def render_page(
    results: Results, folder: Path | None = None, served: Served | None = None
) -> bytes:
    """`folder` is where it is saved, if anywhere."""
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    page = _environment(results, folder, served).get_template("report.html.jinja")
    return page.render(
        results=results,
        style=Markup(_asset("report.css") + _asset("review.css")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).encode()


def _environment(results: Results, folder: Path | None, served: Served | None) -> Environment:
    def cleaned(value: object) -> object:
        if isinstance(value, Markup):
            return value
        return text.printable(without_location(str(value), results.location))

    def prose(sentence: str) -> Markup:
        """Sets `code` as code. The sentence is escaped first."""
        return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(cleaned(sentence)))))

    environment = Environment(
        loader=PackageLoader("auditor.report.html"),
        autoescape=True,
        finalize=cleaned,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["prose"] = prose
    environment.filters["thousands"] = "{:,}".format
    environment.filters["shape"] = lambda exhibit: type(exhibit).__name__
    queue = review_queue(results, MOST_SERVED if served else None)
    pictures = Pictures(results, served, queue.pictured)
    can_fix = "picture_group" in results.samples and results.location is not None
    options = " --resplit" * (can_fix and needs_resplit(results))
    options += f" --data {shlex.quote(str(results.moved_to))}" * bool(served and results.moved_to)
    environment.globals.update(
        words=wording,
        text=text,
        shipping=shipping,
        pictures=pictures,
        queue=queue,
        served=served,
        kind=links.kind_of(results),
        links=links.links(folder, served.token if served else ""),
        folder=escape(text.printable(folder_word(folder, bool(served)))),
        fix_options=escape(text.printable(options)),
        steps=next_steps(results, queue, can_fix, "--resplit" in options),
        page_data=partial(page_data, results, pictures, queue, home_check(folder), served),
        bar_chart=bar_chart,
        line_chart=line_chart,
        matrix_grid=matrix_grid,
        map_data=partial(map_data, samples=results.samples),
    )
    return environment


def _asset(name: str) -> str:
    return (files("auditor.report.html") / "templates" / name).read_text(encoding="utf-8")
