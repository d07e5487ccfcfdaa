import numpy as np

from auditor import words
from auditor.checks.galleries import gallery, tile
from auditor.errors import Unavailable
from auditor.evidence.copies import Copies
from auditor.evidence.leak_prices import Price
from auditor.evidence.leaks import Leak, Leaks
from auditor.evidence.scan import Scan
from auditor.exhibits import Bars, Exhibit, Strip, Table
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Status

LISTED = 40


def check(
    samples: Samples,
    scan: Scan,
    copies: Copies,
    leaks: Leaks,
    leak_prices: dict[str, Price],
    *,
    scene_share: float = 0.02,
) -> Outcome:
    """Which val or test images, or groups, are also in train?

    Why it matters: a model remembers its training images, so a held-out copy raises the score
    without telling you anything about new images.

    How it is measured: copies as in data/duplicates. A copy of a training picture fails, and so
    does a group of `--group-column` that is on both sides. A picture in both val and test warns,
    as do other shots of training scenes, from `scene_share` of the held-out images. The price is a
    probe's accuracy on the whole held-out set, trained as shipped (`accuracy_with`) and without the
    training copies (`accuracy_without`), beside a control that drops as many random images.
    Beyond 50,000 training images there is no price, as the probe then learns from a sample.

    When it is wrong: a linear probe memorises less than a fine-tuned network, so the real price is
    usually higher.

    How to fix it: remove the training side of each pair, which keeps the test set comparable.
    """
    held_out = scan.readable & (samples.splits != "train")

    def share(leak: Leak) -> str:
        parts = []
        for split in ("val", "test"):
            if hit := int((samples.splits[leak.rows] == split).sum()):
                size = int((held_out & (samples.splits == split)).sum())
                parts.append(f"{hit:,} of {size:,} {split} images ({words.percent(hit / size)})")
        return words.listing(parts)

    def finding(status: Status, kind: str, message: str, fix: str, after: str = "") -> Finding:
        leak, price = getattr(leaks, kind), leak_prices.get(kind)
        exhibits = [_pairs(samples, copies, leak), _per_class(samples, leak, held_out)]
        cost = max(0.0, min(price.shipped, price.control) - price.without) if price else None
        if price and cost:
            exhibits.append(_price_chart(price))
        message = " ".join(filter(None, [message, _priced(price), after]))
        return Finding(status, kind, message, fix, rows=leak.rows, cost=cost, exhibits=exhibits)

    findings = []
    if leaked := len(leaks.pictures.rows):
        rows, partners = leaks.pictures.rows, leaks.pictures.partners
        identical = int((copies.identical[rows] == copies.identical[partners]).sum())
        message = (
            f"{share(leaks.pictures)} {words.are(leaked)} also in train: {identical:,} identical, "
            f"{leaked - identical:,} altered."
        )
        fix = (
            f"Remove the {words.count(len(leaks.pictures.sources), 'copy', 'copies')} from train, "
            "which keeps the held-out scores comparable."
        )
        gaps = _gaps(samples, leaks.pictures, scan.readable)
        findings.append(finding(Status.FAILED, "pictures", message, fix, gaps))
    if samples.groups and (size := len(leaks.groups.rows)):
        names = sorted({samples.groups[row] for row in leaks.groups.rows})
        message = (
            f"{share(leaks.groups)} {words.have(size)} a {samples.group_name} that is also in "
            f"train: {words.listing(names)}."
        )
        fix = f"Split by {samples.group_name}, so that each lies in one split, as `audit fix` does."
        findings.append(finding(Status.FAILED, "groups", message, fix))
    if size := len(leaks.scenes.rows):
        message = (
            f"{share(leaks.scenes)} {'seems' if size == 1 else 'seem'} to show a scene or object "
            "that is also in train, in another shot."
        )
        fix = (
            "Look at the pairs. If production will bring new scenes, keep each scene in one split."
        )
        status = Status.WARNED if size >= scene_share * held_out.sum() else Status.NOTED
        findings.append(finding(status, "scenes", message, fix))
    if size := len(leaks.val_to_test.rows):
        message = (
            f"{share(leaks.val_to_test)} {words.are(size)} also in val, so choosing a model on val "
            "flatters its test score."
        )
        findings.append(finding(Status.WARNED, "val_to_test", message, "Remove them from val."))

    metrics: dict[str, float] = {"leaked": leaked, "leaked_share": leaked / held_out.sum()}
    if price := leak_prices.get("pictures" if leaked or not len(leaks.groups.rows) else "groups"):
        metrics |= {"accuracy_with": price.shipped, "accuracy_without": price.without}
        metrics |= {"accuracy_control": price.control}
    summary = f"{leaked:,} of {held_out.sum():,} held-out images {words.are(leaked)} also in train."
    if samples.drawn_from:
        if all(finding.status is Status.NOTED for finding in findings):
            raise Unavailable("A sample cannot rule out leaks; audit without --sample.")
        summary += " A sample shows a leak only if it drew both sides, so there may be far more."
    return Outcome(summary + copies.search_note, metrics, findings)


def _priced(price: Price | None) -> str:
    if price is None:
        return ""
    shipped, without, control = (f"{x:.1%}" for x in (price.shipped, price.without, price.control))
    scores = f"A probe scores {shipped} {price.where} as shipped and {without} trained without them"
    if min(price.shipped, price.control) <= price.without:
        return f"{scores}; a fine-tuned network memorises more."
    return f"{scores} ({control} without as many random images)."


def _price_chart(price: Price) -> Bars:
    labels = [
        "as shipped",
        f"without {price.dropped:,} random",
        f"without the {price.dropped:,} leaked",
    ]
    scores = {"accuracy": [price.shipped, price.control, price.without]}
    return Bars(f"Probe accuracy {price.where}, by training set", labels, scores, percent=True)


def _gaps(samples: Samples, leak: Leak, readable: np.ndarray) -> str:
    """Names the classes of which a split would have nothing left."""
    target, sentences = samples.targets[0], []
    clean = ~np.isin(np.arange(len(samples)), np.concatenate([leak.rows, leak.sources]))
    for split in ("val", "test", "train"):
        rows = readable & (samples.splits == split)
        gone = (target.counts(rows) > 0) & (target.counts(rows & clean) == 0)
        if gone.any():
            names = words.listing(target.classes[k] for k in np.flatnonzero(gone))
            sentences.append(f"Without the copies, {split} has no {names} left.")
    return " ".join(sentences)


def _pairs(samples: Samples, copies: Copies, leak: Leak) -> Exhibit:
    def shown(row: int, partner: int) -> Strip:
        caption = "identical" if copies.identical[row] == copies.identical[partner] else ""
        caption = caption or ("altered" if copies.picture[row] == copies.picture[partner] else "")
        return Strip([tile(samples, row, suspect=True), tile(samples, partner)], caption)

    strips = map(shown, leak.rows, leak.partners)
    return gallery("Held-out images beside their partners", strips, len(leak.rows))


def _per_class(samples: Samples, leak: Leak, held_out: np.ndarray) -> Exhibit:
    target, lines = samples.targets[0], []
    for split in ("val", "test"):
        hit = target.counts(leak.rows[samples.splits[leak.rows] == split])
        size = target.counts(held_out & (samples.splits == split))
        pair = f"{samples.splits[leak.partners[0]]} and {split}"
        lines += [(target.classes[k], pair, int(hit[k]), int(size[k])) for k in np.flatnonzero(hit)]
    lines.sort(key=lambda line: -line[2])
    title = "By class and split pair" + (f", the largest {LISTED}" if len(lines) > LISTED else "")
    return Table(title, ("Class", "Splits", "Leaked", "Of"), lines[:LISTED])
