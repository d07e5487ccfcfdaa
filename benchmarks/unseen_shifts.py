"""The production estimate on shifts that none of its constants were fitted on.

DATA holds <family>/<domain>/<class>. Models are fine-tuned on each domain and sent to the others.
"""

from pathlib import Path

import numpy as np

from auditor.evidence.deployment.expected_accuracy import narrowed
from benchmarks import shifted
from benchmarks.common import evidence, parser, print_table


def judge(data, architecture, checkpoint, production):
    """Three errors, whether our interval holds, and its width; then the same with labels."""
    options = {"backbone": architecture, "checkpoint": checkpoint, "transform": shifted.EVALUATE}
    store = evidence(data, deploy=production, **options)
    target, seen = store.get("samples").targets[0], store.get("production")
    own, known = store.get("labelling", target), store.get("model_or_probe", target).held_out
    is_right = own.predictions == [seen.path(n).split("/")[0] for n in range(len(seen.rows))]
    truth, found = is_right.mean(), store.get("expected_accuracy", target)
    later = narrowed(found, np.isin(np.arange(len(is_right)), own.picks), is_right)
    atc = (own.confidence >= np.quantile(known.confidence, 1 - known.accuracy)).mean()
    return [
        [
            *np.abs(np.array([one.estimate, atc, known.accuracy]) - truth),
            one.low <= truth <= one.high,
            one.high - one.low,
        ]
        for one in (found, later)
    ]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a folder for the models and the skewed copies")
    given = arguments.parse_args()
    cases = list(shifted.unseen_cases(given.data, given.work))
    natural = np.array([judge(*case) for case in cases])
    skewed = np.array(
        [
            judge(*case, shifted.skewed(to, given.work / f"skewed-{to.parent.name}-{to.name}"))
            for *case, to in cases
        ]
    )
    families = np.array([to.parent.name for *_, to in cases])
    parts = {
        "All": natural[:, 0],
        **{name: natural[families == name, 0] for name in sorted(set(families))},
    }
    parts |= {
        "Skewed class mix": skewed[:, 0],
        "All, after 50 labels": natural[:, 1],
        "Skewed, after 50 labels": skewed[:, 1],
    }
    rows = [
        [
            name,
            len(x),
            *(f"{100 * e:.1f}" for e in x[:, :3].mean(0)),
            f"{x[:, 3].mean():.0%}",
            f"{100 * np.median(x[:, 4]):.1f}",
        ]
        for name, x in parts.items()
    ]
    print_table(
        ["", "Pairs", "Our error", "ATC's", "Validation's", "In interval", "Median width"], rows
    )


if __name__ == "__main__":
    main()
