from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.habits import HeldOut
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Share, Status

STRAY_SHARE = 0.01  # So few copies are a matter of the data, and not of the script.
CODE = """order = torch.randperm(len(dataset), generator=torch.Generator().manual_seed(0)).tolist()
cut = len(order) // 5
val_indices, train_indices = order[:cut], order[cut:]"""


def check(loop: Loop, *, copied_share: Share = 0.05) -> Outcome:
    """Does the script validate on images that it also trains on (data leakage)?

    Why it matters: the model has memorized those images, so the validation score is too high and
    never shows overfitting. Usual causes are a wrong slice, two different random splits, and
    oversampling before the split.

    How it is measured: every index that a loader's sampler can give is traced to its file, or to
    its pixels before the transform. It fails if a held-out loader serves a training item. Other
    items with the same bytes are a note, warn from 1%, and fail above `copied_share`. A loader that
    only scores the training set is told by its name, or by there being a separate one for
    validation. It also fails if the optimizer steps on a held-out loader, or if the weights are not
    reset between folds. Train and test folders that are swapped warn.

    When it is wrong: you score the training images on purpose, under a name such as `val_loader`.
    Resized or augmented copies are found only by `audit script --with-data`.

    How to fix it: split once, before any oversampling or augmentation.
    """
    if where := loop.habits.learned_from:
        message = (
            f"The optimizer also steps on the batches of the held-out loader{located(where)}, so "
            "its score is too high."
        )
        fix = "Call neither `backward` nor `step` in the validation loop."
        return Outcome(message, findings=[Finding(Status.FAILED, "learned", message, fix)])
    if not loop.habits.held_out:
        raise loop.without_validation()
    held_out = [one for one in loop.habits.held_out if one.role != "train"]
    if any(one.shared != one.size for one in held_out):
        held_out = [one for one in held_out if one.role or one.shared != one.size]
    known = [one for one in held_out if one.shared is not None]
    if not known:
        raise Unavailable("No held-out loader could be traced to its files or pixels.")
    findings = [_finding(one, copied_share) for one in known if one.shared or one.copies]
    folders = {one.folder for one in held_out}
    if loop.habits.trains_on in ("val", "test") and folders == {"train"}:
        message = (
            f"The script trains on the {loop.habits.trains_on} folder, and its held-out "
            f"loader{located(held_out[0].where)} reads the train folder."
        )
        findings.append(Finding(Status.WARNED, "swapped", message, "Swap the two paths."))
    size, shared = (
        sum(one.size for one in known),
        sum((one.shared or 0) + one.copies for one in known),
    )
    summary = f"{shared:,} of the {wording.count(size, 'held-out image')} are training images too."
    unchecked = "the overlap of a loader" if len(known) < len(held_out) else ""
    return Outcome(summary, {"shared": shared}, findings, unchecked=unchecked)


def _finding(loader: HeldOut, copied_share: float) -> Finding:
    count, example = (
        (loader.shared or 0) + loader.copies,
        f", such as {loader.example}" * bool(loader.example),
    )
    what = "also served for training" if loader.shared else "identical to a training image"
    message = (
        f"{count:,} of the {wording.count(loader.size, 'image')} in the held-out loader"
        f"{located(loader.where)} {wording.are(count)} {what}{example}, so its score is too high."
    )
    if loader.shared and loader.carried:
        message = (
            f"The second fold goes on from the weights that the first one trained, so {count:,} of "
            f"its {loader.size:,} held-out images{located(loader.where)} have been trained on."
        )
        fix = "Build a new model and optimizer for each fold."
        return Finding(Status.FAILED, "folds", message, fix, size=count)
    if not loader.shared:
        status = Status.FAILED if count > copied_share * loader.size else Status.WARNED
        status = Status.NOTED if count < STRAY_SHARE * loader.size else status
        fix = "Oversample only after splitting. If the files are copies, `audit DATA` lists them."
        fix = "Give it other data than the training loader." if count == loader.size else fix
        return Finding(status, "copies", message, fix, size=count)
    # Without a telling name, a loader of nothing but training images may be meant as one.
    status = (
        Status.FAILED
        if loader.role or (count < loader.size and not loader.is_late)
        else Status.WARNED
    )
    return Finding(
        status,
        "shared",
        message,
        "Split once, and give each image to one loader.",
        CODE,
        size=count,
    )
