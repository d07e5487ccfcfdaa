"""Finds and sorts a report's images for the page."""

from functools import cached_property
from typing import Any

import numpy as np

from auditor.compute.threads import blocks
from auditor.results import Results

MOST_VALUES = 500  # Of a column, that are offered as suggestions.
# The column, and 1 for the lowest first.
ORDERS = {
    "Most likely mislabelled": ("label_error_probability", -1),
    "Least confident": ("confidence", 1),
    "Most confident": ("confidence", -1),
}


class Browsing:
    def __init__(self, report: Results) -> None:
        self.report, self.table = report, report.samples
        self.columns = {
            name.removeprefix("column:"): name for name in self.table if name.startswith("column:")
        }
        self.columns |= {name: "group" for name in [report.run.source.group_column] if name}

    def offers(self) -> dict[str, Any]:
        def values(column: str) -> list[str]:
            return sorted(self.table[column].value_counts().index[:MOST_VALUES])

        def has(column: str) -> bool:
            return column in self.table and bool(self.table[column].notna().any())

        return {
            "flags": sorted(
                {flag for flags in self.table["flags"].unique() for flag in flags.split()}
            ),
            "predictions": sorted(set(self.table["prediction"].dropna()) - {""}),
            "columns": [[name, values(column)] for name, column in self.columns.items()],
            "orders": [name for name, (column, _) in ORDERS.items() if has(column)],
            "confidence": has("confidence"),
            "alike": self.report.sketch is not None,
        }

    def find(self, query: dict[str, Any]) -> list[int]:
        table, keep = self.table, self.table["readable"].to_numpy(bool, copy=True)
        for name in {"split", "prediction"} & query.keys():
            keep &= table[name].to_numpy(object) == query[name]
        if label := query.get("label"):
            keep &= [
                label["name"] in (own or ())
                for own in table[f"target:{self.report.dataset.targets[label['n']].name}"]
            ]
        if flag := query.get("flag"):
            keep &= [flag in flags.split() for flags in table["flags"]]
        if "column" in query and "value" in query:
            keep &= table[self.columns[query["column"]]].to_numpy(object) == query["value"]
        if {"least", "most"} & query.keys():
            keep &= (
                table["confidence"].between(query.get("least", 0), query.get("most", 1)).to_numpy()
            )
        if "rows" in query:
            keep &= np.isin(self._stand_ins(query.get("mapped")), query["rows"])
        rows = np.flatnonzero(keep)
        if "like" in query:
            rank = -(self._vectors @ self._vectors[query["like"]])
            rank[query["like"]] = -np.inf
        elif "order" in query:
            column, sign = ORDERS[query["order"]]
            rank = sign * table[column].to_numpy(float)
        else:
            rank = np.arange(len(table))
        return rows[np.argsort(rank[rows], kind="stable")][: query.get("limit")].tolist()

    @cached_property
    def _vectors(self) -> np.ndarray:
        assert self.report.sketch is not None
        vectors = self.report.sketch.astype(np.float32)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1))

    def _stand_ins(self, mapped: list[int] | None) -> np.ndarray:
        """Each row itself, or if a map lacks it, the image on that map that is most like it."""
        rows = np.arange(len(self.table))
        if mapped and self.report.sketch is not None:
            points = np.array(mapped)
            for block in blocks(len(rows)):
                rows[block] = points[(self._vectors[block] @ self._vectors[points].T).argmax(1)]
            rows[points] = points
        return rows
