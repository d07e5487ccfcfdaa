"""Links between a project's reports, which lie side by side in a folder called reports."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from auditor.constants import JSON, PAGE
from auditor.errors import AuditError
from auditor.report.output_folder import edit_file
from auditor.report.text import printable
from auditor.results import Results

HOME, MOST = "reports", 12
KIND = re.compile(rb'<meta name="audit-kind" content="(\w+)">')
LINKS = re.compile(rb'<p id="project".*?</p>', re.DOTALL)


def kind_of(results: Results) -> str:
    if results.run.compared or results.run.plan:
        return "Comparison" if results.run.compared else "Plan"
    if results.dataset.targets:
        return "Model" if results.run.trained else "Data"
    return "Training" if results.run.trained else "Script"


def neighbours(folder: Path) -> dict[str, str]:
    """The kind of each of the latest other reports, by its folder's name."""
    folder, found = folder.absolute(), []
    for page in folder.parent.glob(f"*/{PAGE}") if folder.parent.name == HOME else ():
        with suppress(OSError), page.open("rb") as file:
            if (kind := KIND.search(file.read(1000))) and page.parent != folder:
                found.append(
                    (page.with_name(JSON).stat().st_mtime, page.parent.name, kind[1].decode())
                )
    return dict(sorted(one[1:] for one in sorted(found)[-MOST:]))


def links(folder: Path | None, token: str = "") -> Markup:
    def link(name: str, kind: str) -> Markup:
        part = quote(name, "", errors="surrogateescape")
        address = f"other/{part}?token={token}" if token else f"../{part}/{PAGE}"
        return Markup('<a href="{}">{}: {}</a>').format(address, kind, printable(name))

    found = [link(*one) for one in neighbours(folder).items()] if folder else []
    own = printable(folder.absolute().name) if folder and found else ""
    return Markup('<p id="project" data-own="{}">{}</p>').format(own, Markup(" ").join(found))


def renew_links(folder: Path) -> None:
    """In the other reports' pages, unless the user has edited those."""
    for other in (folder.absolute().parent / name for name in neighbours(folder)):
        with suppress(AuditError):
            edit_file(
                other,
                PAGE,
                partial(LINKS.sub, links(other).encode().replace(b"\\", b"\\\\"), count=1),
            )
