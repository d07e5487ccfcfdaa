"""The files that an audit leaves."""

from pathlib import Path

from auditor.constants import CSV, JSON, JUNIT, MANIFEST, PAGE, PRODUCTION, SUMMARY
from auditor.report.files.junit import render_junit
from auditor.report.files.manifest import render_manifest
from auditor.report.files.markdown import render_markdown
from auditor.report.files.report_json import render_json
from auditor.report.files.samples_csv import render_csv, render_table
from auditor.report.html.links import renew_links
from auditor.report.html.page import render_page
from auditor.report.output_folder import remove_if_ours, write_files
from auditor.results import Results
from auditor.system.permissions import denied_bits
from auditor.system.remote import locate


def save(results: Results, folder: Path) -> Path:
    files = {
        MANIFEST: render_manifest(results),
        CSV: render_csv(results.samples),
        JSON: render_json(results),
        JUNIT: render_junit(results),
        SUMMARY: render_markdown(results),
        PAGE: render_page(results, folder),
    }
    if results.production is not None:
        files[PRODUCTION] = render_table(results.production)
    return write_outputs(results, folder, files)


def write_outputs(results: Results, folder: Path, files: dict[str, bytes]) -> Path:
    denied = denied_bits(locate(results.location), folder) if results.location else 0
    write_files(folder, files, denied)
    if PRODUCTION not in files:
        remove_if_ours(folder, PRODUCTION)
    renew_links(folder)
    return folder / PAGE
