import numpy as np

from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.duplicates.copies import Copies
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Bars
from auditor.inputs.class_names import placeholders
from auditor.inputs.samples import Samples, Target
from auditor.results import Finding, Outcome, Status

# Files per unique image, from which the chart and then the message show both counts.
CHARTED_DUPLICATION, STATED_DUPLICATION = 1.1, 1.5


def check(
    samples: Samples,
    target: Target,
    scan: Scan,
    copies: Copies,
    *,
    note_ratio: float = 3.0,
    warn_ratio: float = 8.0,
) -> Outcome:
    """Is there class imbalance, once duplicates are counted as one image?

    Why it matters: a model can score well on average while it ignores a rare class. Augmented
    copies make the class folders look balanced, but add nothing new to learn from.

    How it is measured: by counting the unique training images of each class. The ratio of the
    largest class to the smallest gives a note at `note_ratio` or more, and a warning at
    `warn_ratio`. A class that is in val or test but not in train fails. The suggested class weights
    are N / (K * n_c) for N images, K classes and n_c images in the class; for multi-label data they
    are each label's negatives divided by its positives. The weights count files, as the loss does.
    Beyond a ratio of 20 to 1 their square root is used, as in `audit plan`.

    When it is wrong: if production has the same class distribution and plain accuracy is what you
    want, class weights will lower it.

    How to fix it: collect more images of the rare classes, weight the loss, and track per-class
    recall.
    """
    readable, original, noun = scan.readable, copies.picture, "unique training image"
    if whole := samples.drawn_from:  # A sample would miscount, so all files are counted instead.
        samples, target, noun = whole, whole.target(target.name), "training file"
        readable, original = np.ones(len(whole), bool), np.arange(len(whole))
    train = np.flatnonzero(readable & target.labelled & (samples.splits == "train"))
    files = target.counts(train)
    if not (samples.splits == "train").any():
        raise Unavailable("There is no training split.")
    junk = placeholders(target.classes)  # data/class-names speaks of those.
    distinct = np.unique((original * len(original) + target.kinds)[train], return_index=True)
    unique = target.counts(train[distinct[1]])
    order = np.argsort(-unique, kind="stable")
    order = order[~np.isin(order, junk)]
    series = {"files" if whole else "unique images": unique[order].tolist()}
    if (files > CHARTED_DUPLICATION * unique).any():
        series["files"] = files[order].tolist()
    chart = Bars("Training images per class", [target.classes[k] for k in order], series)

    findings = []
    if absent := [target.classes[k] for k in np.sort(order) if not files[k]]:
        message = (
            f"{wording.count(len(absent), 'class', 'classes')} {wording.have(len(absent))} no "
            f"readable training image: {wording.listing(absent)}. The model cannot learn what it "
            "never sees."
        )
        fix = "Add training images, or correct the name if it is a misspelling of another class."
        findings.append(
            Finding(Status.FAILED, "absent", message, fix, size=len(absent), subjects=absent)
        )
    largest, smallest = order[0], order[max(int((unique[order] > 0).sum()) - 1, 0)]
    ratio = unique[largest] / max(unique[smallest], 1)
    most = wording.count(unique[largest], noun)
    extremes = (
        f"{target.classes[largest]} has {most} and "
        f"{target.classes[smallest]} has {unique[smallest]:,}"
    )
    if ratio >= note_ratio:
        limit = warn_ratio if ratio >= warn_ratio else note_ratio
        rare = [target.classes[k] for k in order[::-1] if 0 < unique[k] * limit <= unique[largest]]
        message = f"The classes are imbalanced, {ratio:.0f} to 1: {extremes}"
        padded = files[smallest] >= STATED_DUPLICATION * unique[smallest]
        message += f" (in {files[smallest]:,} files, counting duplicates)." if padded else "."
        if len(rare) > 1:
            message += f" The rare classes are {wording.listing(rare)}."
        fix = "Collect more of the rare classes, weight the loss, and track per-class recall."
        # A sample cannot tell how many of the files are duplicates, so it never warns.
        status = Status.WARNED if ratio >= warn_ratio and not whole else Status.NOTED
        code = _weights(
            target, np.where(np.isin(np.arange(len(files)), junk), 0, files), len(train)
        )
        findings.append(
            Finding(status, "uneven", message, fix, code, exhibits=[chart], size=float(ratio))
        )
    summary = f"{extremes}."
    if ratio == 1 and not absent:
        summary = f"Every class has {most}."
    metrics = {"ratio": ratio, "smallest": unique[smallest], "largest": unique[largest]}
    return Outcome(summary, metrics, findings, [] if ratio >= note_ratio else [chart])


def _weights(target: Target, files: np.ndarray, total: int) -> str:
    weights = target.task.class_weights(files, total)
    values = ", ".join(f"{weight:.4g}" for weight in np.where(files, weights, 0))
    return (
        f"classes = {list(target.classes)!r}\n"
        f"weights = torch.tensor([{values}], dtype=torch.float32)\n"
        f"criterion = torch.nn.{target.task.loss_code}=weights)"
    )
