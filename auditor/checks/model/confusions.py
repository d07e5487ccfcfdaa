from collections import Counter, defaultdict

import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery, tile
from auditor.evidence.model.errors import Mistakes
from auditor.exhibits import Exhibit, Matrix, Strip, Tile
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status

CELLS_WITH_EXAMPLES, EXAMPLES = 30, 6
MODEL, LABEL, AMBIGUOUS = "model error", "probable label error", "ambiguous"
CONFIDENT = 0.7  # The probability that both models must give a class to overrule the label.
BACKS_LABEL = 0.5  # The probability from which the linear probe agrees with the label.


def check(samples: Samples, mistakes: Mistakes, *, share: Share = 0.15, least: int = 5) -> Outcome:
    """Which classes are confused with each other, and is the model or the label at fault?

    Why it matters: errors concentrate in a few pairs of classes, and those are where more data or a
    clearer labelling rule helps most.

    How it is measured: from the confusion matrix on held-out images, using the linear probe's
    predictions unless you give a trained model. A pair is noted when at least `least` images and
    `share` of one class are predicted as the other. A trained model's mistake is a probable label
    error if the linear probe confidently makes the same prediction, a model error if the probe
    agrees with the label, and otherwise ambiguous. The most confident mistakes are shown with
    Grad-CAM and their nearest training images.

    When it is wrong: two models can make the same mistake, so a probable label error may be
    labelled correctly.

    How to fix it: look at the examples, then fix mislabelled images, merge the classes, or collect
    more images of them.
    """
    scored, places = mistakes.scored, mistakes.places
    names, sizes = scored.target.classes, scored.tallies[1]
    confidence, verdicts = scored.probabilities.max(1), _verdicts(mistakes)
    cells = Counter(zip(scored.labels.tolist(), scored.predicted.tolist(), strict=True))
    pairs = [(a, b, n) for (a, b), n in cells.most_common() if a != b]

    def examples(a: int, b: int) -> list[Tile]:
        own = places[(scored.labels[places] == a) & (scored.predicted[places] == b)][:EXAMPLES]
        return [
            tile(samples, scored.rows[n], caption=f"{names[b]} at {confidence[n]:.0%}") for n in own
        ]

    def explained(rank: int) -> Strip:
        n, heat = places[rank], mistakes.attention[rank]
        tiles = [tile(samples, scored.rows[n], True, f"labelled {names[scored.labels[n]]}")]
        tiles += [Tile(heat, "Grad-CAM: red counted most")] if heat else []
        tiles += [
            tile(samples, row, caption=f"in train: {scored.target.text(row)}")
            for row in mistakes.nearest_train[rank]
        ]
        verdict = f": {verdicts[rank]}" if verdicts else ""
        caption = f"Predicted {names[scored.predicted[n]]} at {confidence[n]:.0%}{verdict}"
        return Strip(tiles, caption)

    model = "the linear probe" if verdicts is None else mistakes.name
    title = f"Confusion matrix of {model} {scored.where}"
    shown = {(a, b): examples(a, b) for a, b, _ in pairs[:CELLS_WITH_EXAMPLES]}
    # A head may have been left at 1,000 outputs, most of which nothing ever gets.
    used = {k: n for n, k in enumerate(sorted({k for cell in cells for k in cell}))}
    counts = [(used[a], used[b], n) for (a, b), n in cells.items()]
    shown = {(used[a], used[b]): tiles for (a, b), tiles in shown.items()}
    members = defaultdict(list)
    for row, a, b in zip(
        scored.rows.tolist(), scored.labels.tolist(), scored.predicted.tolist(), strict=True
    ):
        members[used[a], used[b]].append(row)
    exhibits: list[Exhibit] = [
        Matrix(title, [names[k] for k in used], counts, examples=shown, members=dict(members))
    ]
    if len(places):
        strips = map(explained, range(len(mistakes.attention)))
        exhibits.insert(0, gallery("The most confident mistakes", strips, len(places)))
    metrics = {"errors": len(places)}
    summary = (
        f"{mistakes.name} gets {len(places):,} of {len(scored.rows):,} images wrong {scored.where}"
    )
    if verdicts is None:
        summary += "; give --checkpoint or --predictions to see your own model's mistakes"
    elif tally := Counter(verdicts):
        metrics |= {"model_errors": tally[MODEL], "label_errors": tally[LABEL]}
        summary += (
            f": {tally[MODEL]:,} model errors, {tally[LABEL]:,} probable label errors and "
            f"{tally[AMBIGUOUS]:,} ambiguous"
        )
    findings = []
    if frequent := [(a, b, n) for a, b, n in pairs if n >= max(least, share * sizes[a])]:
        listed = wording.listing(
            f"{names[a]} for {names[b]} ({n} of {sizes[a]})" for a, b, n in frequent
        )
        fix = (
            "Look at the examples, then fix mislabelled images, merge the classes, or collect "
            "more images of them."
        )
        cost = sum(n for *_, n in frequent) / len(scored.rows)
        message = f"{mistakes.name} often mistakes {listed}."
        findings.append(Finding(Status.NOTED, "pairs", message, fix, cost=cost))
    leads = verdicts is not None
    if findings and not leads:
        findings[0].exhibits, exhibits = exhibits, []
    return Outcome(f"{summary}.", metrics, findings, exhibits[:: -1 if leads else 1], leads=leads)


def _verdicts(mistakes: Mistakes) -> list[str] | None:
    if mistakes.second_opinion is None:
        return None
    probe_for_label, probe_for_prediction = mistakes.second_opinion.T
    confidence = mistakes.scored.probabilities[mistakes.places].max(1)
    both_confident = (probe_for_prediction >= CONFIDENT) & (confidence >= CONFIDENT)
    label_backed = probe_for_label >= BACKS_LABEL
    return list(np.select([both_confident, label_backed], [LABEL, MODEL], AMBIGUOUS))
