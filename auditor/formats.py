"""What identifies our outputs. Raise a version when a reader of the old one would go wrong."""

OUTPUT_MARKER = ".auditor-output"
REPORT_SCHEMA = 1
MANIFEST_VERSION = 1
