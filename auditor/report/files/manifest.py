"""manifest.parquet: the whole sample table, the targets and the location of the data."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from auditor.constants import MANIFEST_VERSION
from auditor.errors import AuditError
from auditor.report.files.shown import dump_shown
from auditor.results import Results, TargetSummary
from auditor.wording import first_line

_METADATA_KEY = b"vision-auditor"
_SKETCH = "sketch"


@dataclass
class Manifest:
    samples: pd.DataFrame
    location: str | None
    targets: list[TargetSummary]
    outside_tables: dict[str, str]
    production_location: str | None
    sketch: np.ndarray | None
    shown: dict[str, Any]


def render_manifest(results: Results) -> bytes:
    samples = results.samples
    metadata = {
        "version": MANIFEST_VERSION,
        "location": results.location,
        "outside_tables": results.outside_tables,
        "production_location": results.production_location,
        "shown": dump_shown(results),
        "targets": [asdict(target) for target in results.dataset.targets],
        "dtypes": {name: str(dtype) for name, dtype in samples.dtypes.items()},
    }
    table = pa.table(
        [_to_arrow(samples[name]) for name in samples],
        names=list(samples),
        metadata={_METADATA_KEY: json.dumps(metadata)},
    )
    if (sketch := results.sketch) is not None:
        table = table.append_column(
            _SKETCH, pa.FixedSizeListArray.from_arrays(sketch.ravel(), sketch.shape[1])
        )
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def read_manifest(path: Path) -> Manifest:
    try:
        with path.open("rb") as file:  # Arrow cannot open a path that is not UTF-8.
            table = pq.ParquetFile(file).read()
        metadata = json.loads((table.schema.metadata or {})[_METADATA_KEY])
    except (OSError, ValueError, KeyError) as error:
        cause = "another program wrote it" if isinstance(error, KeyError) else first_line(error)
        raise AuditError(f"Cannot read {path} ({cause}): run the audit again.") from error
    if metadata["version"] != MANIFEST_VERSION:
        raise AuditError(
            f"{path} has format {metadata['version']} and this release reads {MANIFEST_VERSION}: "
            "run the audit again."
        )
    sketch = None
    if _SKETCH in table.column_names:
        sketch = table[_SKETCH].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        table = table.drop_columns(_SKETCH)
    columns = {
        name: pd.Series(_map_text(column.to_pylist(), _decode), dtype=dtype)
        for (name, dtype), column in zip(metadata["dtypes"].items(), table.columns, strict=True)
    }
    targets = [TargetSummary(**target) for target in metadata["targets"]]
    outside = metadata.get("outside_tables", {})
    return Manifest(
        pd.DataFrame(columns),
        metadata["location"],
        targets,
        outside,
        metadata.get("production_location"),
        sketch,
        metadata.get("shown", {}),
    )


def _to_arrow(column: pd.Series) -> pa.Array:
    """Arrow's strings must be UTF-8, so a column with any other name in it is stored as bytes."""
    try:
        return pa.array(column)
    except UnicodeEncodeError:
        return pa.array(_map_text(column.tolist(), _encode), from_pandas=True)


def _map_text(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return [_map_text(item, convert) for item in value]
    return convert(value)


def _encode(value: Any) -> Any:
    return value.encode(errors="surrogatepass") if isinstance(value, str) else value


def _decode(value: Any) -> Any:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value
