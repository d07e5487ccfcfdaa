"""The words for a model's size and speed."""

from auditor.evidence.model.footprint import Footprint


def described(one: Footprint) -> str:
    parts = [f"{one.parameters / 1e6:,.2f} million parameters"] if one.parameters else []
    parts += [f"{one.file_bytes / 1e6:,.1f} MB on disk"] if one.file_bytes else []
    return ", ".join(
        [*parts, f"{1000 * one.seconds:,.1f} ms for one image on this machine's {one.device}"]
    )
