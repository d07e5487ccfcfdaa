import numpy as np
import pytest

from auditor.evidence.data.shortcut_reversal import Reversal
from auditor.evidence.data.shortcuts import Shortcut, Shortcuts
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import unit
from auditor.evidence.images.features import Features
from fixtures.data_evidence import make_samples


@pytest.mark.parametrize(("is_telling", "least", "most"), [(True, 0.5, 1), (False, -0.05, 0.05)])
def test_only_a_shortcut_that_beats_the_content_has_a_cost(is_telling, least, most):
    target, rng, rows = (
        make_samples(train=(200, 200)).targets[0],
        np.random.default_rng(0),
        np.arange(400),
    )
    present = np.eye(2, dtype=bool)[target.labels]
    content = Features(unit(present + rng.normal(size=(400, 2))), None)
    said = present * 1.0 if is_telling else rng.random((400, 2))
    shortcut = Shortcut("corners", False, np.array([1.0, 0]), 0.1, 1.0, rows, said)
    found = Shortcuts(list(target.classes), rows, present, [shortcut], False)
    kept, exchanged = Reversal(target, found, Groups(rows, rows, rows), content)(shortcut)
    assert least <= kept - exchanged <= most
