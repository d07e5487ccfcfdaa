from auditor import wording
from auditor.checks.galleries import gallery
from auditor.evidence.deployment.labelling import Labelling
from auditor.evidence.deployment.production import Production
from auditor.exhibits import Exhibit, Strip
from auditor.results import Outcome


def check(production: Production, labelling: Labelling, *, count: int = 50) -> Outcome:
    """Which production images are the most useful to label?

    Why it matters: a few labels settle what an estimate cannot, and random ones are mostly spent on
    images that the model already gets right.

    How it is measured: `count` images are drawn in turn. An image's chance grows with how much the
    model and a linear probe doubt it, and with its distance from all that are drawn or labelled
    already. They are the first rows of production.csv.

    When it is wrong: they are harder than most, so their plain accuracy is too low an estimate.

    How to fix it: fill in the `label` column in a copy of production.csv, and give that file as
    `--deploy-labels`.
    """
    picks = labelling.picks[:count]
    if not len(picks):
        return Outcome("No production image is left to label.", {"to_label": 0})
    summary = (
        f"Label these {len(picks):,} of the "
        f"{wording.count(len(production.rows), 'production image')} next. They are the first rows "
        "of production.csv: fill in `label` in a copy of it, and give that as `--deploy-labels`."
    )
    strips = (
        Strip(
            [
                production.tile(
                    n, f"{labelling.predictions[n] or 'none'} ({labelling.confidence[n]:.0%})"
                )
            ],
            production.path(n),
        )
        for n in picks
    )
    exhibits: list[Exhibit] = [gallery("The most useful first", strips, len(picks))]
    return Outcome(summary, {"to_label": len(picks)}, exhibits=exhibits)
