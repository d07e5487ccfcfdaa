"""The release's version, the names and versions of its outputs, and its size limits."""

__version__ = "0.1.0"


# What identifies our outputs. Raise a version when a reader of the old one would go wrong.
OUTPUT_MARKER = ".auditor-output"
PAGE, JSON, CSV, MANIFEST = "report.html", "report.json", "samples.csv", "manifest.parquet"
JUNIT, SUMMARY = "junit.xml", "summary.md"
OUTPUTS = (PAGE, JSON, CSV, MANIFEST, JUNIT, SUMMARY)
PRODUCTION = "production.csv"  # Only with `--deploy`.
KEY_LENGTH = 12  # Of the start of a hash by which a baseline knows an image.
REPORT_SCHEMA = 1
MANIFEST_VERSION = 1
BASELINE_NAME, BASELINE_VERSION = "audit-baseline.json", 1
DECISIONS_VERSION = 1
REVIEW = "decisions.json"  # In a report's folder, where later audits leave it.
FIXED_MANIFEST_VERSION = 1
KEPT_DECISIONS = ".auditor-decisions.json"  # In a dataset that `audit fix` wrote.
SET_ASIDE = "set-aside"  # A folder of that dataset, which its marker hides from audits.
SPLIT_VERSION = 1  # Of the split that `audit plan` saves.


# Sizes past which input is refused at once. Each lies well above real use.
MAX_PIXELS = 250_000_000  # The largest phone cameras give 200 million.
MAX_FILE_BYTES = 2 * 1024**3
MAX_ARCHIVE_BYTES = 500 * 1024**3  # Unpacked; ImageNet-1k is about 150 GB.
MAX_CLASSES = 50_000  # ImageNet-21k has 21,841.
