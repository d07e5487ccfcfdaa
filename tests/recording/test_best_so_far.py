"""Comparisons with the best score, as people write them."""

import pytest

from auditor.recording.best_so_far import best_so_far

LOOP = """best_loss = {start}
for epoch in range(9):
    {before}
    if {test}:
        {body}
"""
KEEP = "best_loss = val_loss; save(model)"
USUAL = {"start": "float('inf')", "before": "pass", "test": "val_loss < best_loss", "body": KEEP}


@pytest.mark.parametrize(
    ("changes", "slips"),
    [
        ({}, [""]),
        ({"test": "best_loss >= val_loss"}, [""]),
        ({"start": "1e9"}, [""]),
        ({"start": "-1e9", "test": "-val_loss > best_loss"}, [""]),
        ({"test": "val_loss > best_loss", "body": "bad += 1"}, []),
        ({"before": "best_loss = min(best_loss, x)", "body": "save(model)"}, [""]),
        ({"test": "best_loss < val_loss"}, ["reversed"]),
        ({"start": "0"}, ["unreachable"]),
        ({"body": "save(model)"}, ["never-updated"]),
        ({"before": "best_loss = 100"}, ["reset"]),
    ],
)
def test_a_comparison_is_read(tmp_path, changes, slips):
    (file := tmp_path / "train.py").write_text(LOOP.format(**USUAL | changes))
    assert [one.slip for one in best_so_far([str(file)])] == slips
