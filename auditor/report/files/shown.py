"""What the page shows beyond report.json, as plain data for the manifest, and back."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from auditor.exhibits import Exhibit, Strip, Tile
from auditor.results import Results

SHAPES = {shape.__name__: shape for shape in (*get_args(Exhibit), Strip, Tile)}
OF_FINDINGS = ("exhibits", "groups", "reasons")


def dump_shown(results: Results) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {
                type(value).__name__: [plain(getattr(value, one.name)) for one in fields(value)]
            }
        if isinstance(value, bytes):
            return {"bytes": "" if results.run.no_images else b64encode(value).decode()}
        if isinstance(value, Mapping):
            return {"pairs": plain(list(value.items()))}
        if isinstance(value, str | int | float | None):
            return value
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        return list(map(plain, value)) if isinstance(value, Iterable) else str(value)

    checks = {
        check.id: plain(
            [
                check.exhibits,
                check.leads,
                [[getattr(one, name) for name in OF_FINDINGS] for one in check.findings],
            ]
        )
        for check in results.checks
    }
    return {"checks": checks, "blind_sample": plain(results.blind_sample)}


def restore_shown(results: Results, stored: dict[str, Any]) -> None:
    """Format 1 may lack all of it."""
    results.blind_sample = stored.get("blind_sample", [])
    for check in (check for check in results.checks if check.id in stored.get("checks", ())):
        check.exhibits, check.leads, findings = _restored(stored["checks"][check.id])
        for finding, values in zip(check.findings, findings, strict=False):
            vars(finding).update(zip(OF_FINDINGS, values, strict=True))


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_restored, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "bytes":
        return b64decode(content)
    if kind == "pairs":
        return {
            tuple(key) if isinstance(key, list) else key: _restored(own) for key, own in content
        }
    return SHAPES[kind](*_restored(content))
