"""How often the gate fails an equally good model, and how often it catches a worse one."""

import numpy as np
from scipy.stats import bootstrap, norm

from auditor.checks.two_models import Answers, judge
from auditor.config import Config
from auditor.results import ModelRecord, Status, TargetSummary
from benchmarks.common import print_table

PAIRS, IMAGES = 1000, 1000
LIMITS = [Config().threshold("model/regression", name) for name in ("drop", "class_drop")]
# The old accuracy, how far the two find the same images hard, the classes, and a group's images.
SETTINGS = [
    (0.95, 0.8, 10, 1),
    (0.9, 0.8, 10, 1),
    (0.9, 0.8, 2, 1),
    (0.9, 0.8, 100, 1),
    (0.8, 0.8, 10, 1),
    (0.9, 0, 10, 1),
    (0.8, 0.5, 10, 1),
    (0.9, 0.8, 10, 5),
]


def simulate(rng, accuracy, shared, classes, size, drop):
    """Half of the chance in a group is the whole group's."""
    groups = np.arange(IMAGES) // size

    def chance():
        return (rng.normal(size=IMAGES)[groups] + rng.normal(size=IMAGES)) / 2**0.5

    names, hard = np.array([f"c{k}" for k in range(classes)], object), chance()
    labels, keys = groups % classes, [f"{row:012}" for row in range(IMAGES)]
    right = [
        shared**0.5 * hard + (1 - shared) ** 0.5 * chance() < norm.ppf(share)
        for share in (accuracy, accuracy - drop)
    ]
    old, new = (names[(labels + ~one) % classes] for one in right)
    record = ModelRecord("", {"label": list(names)}, {"label": dict(zip(keys, old, strict=True))})
    answers = Answers(
        TargetSummary("label", list(names), False),
        np.arange(IMAGES),
        keys,
        keys,
        names[labels],
        new,
        groups * size,
        groups * size,
    )
    return judge(record, answers, {}, *LIMITS), (1.0 * right[1] - right[0]).reshape(-1, size).mean(
        1
    )


def main():
    rng, rows = np.random.default_rng(0), []
    for setting in SETTINGS:
        equal, worse = ([simulate(rng, *setting, drop) for _ in range(PAIRS)] for drop in (0, 0.05))
        failed = [
            np.mean([any(f.status is Status.FAILED for f in one.findings) for one, _ in runs])
            for runs in (equal, worse)
        ]
        disagree = (
            np.mean([one.metrics["fixed"] + one.metrics["broken"] for one, _ in equal]) / IMAGES
        )
        gaps = [
            np.subtract(
                bootstrap(
                    (changes,), np.mean, method="percentile", random_state=0
                ).confidence_interval,
                (one.metrics["low"], one.metrics["high"]),
            )
            for one, changes in worse[:10]
        ]
        rows.append(
            [
                f"{setting[0]:.0%}",
                f"{disagree:.0%}",
                *setting[2:],
                *(f"{x:.1%}" for x in failed),
                f"{100 * np.abs(gaps).max():.2f}",
            ]
        )
    print_table(
        [
            "Accuracy",
            "Only one is right",
            "Classes",
            "Group size",
            "Equal, failed",
            "5 points worse, failed",
            "Most points from SciPy's bootstrap",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
