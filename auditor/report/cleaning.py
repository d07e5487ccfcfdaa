"""Decides which images are relabelled, set aside or left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from auditor import wording
from auditor.errors import AuditError
from auditor.report.decisions import Decision
from auditor.report.items import Item, items_of
from auditor.results import Results, TargetSummary

PRECEDENCE = {"test": 0, "val": 1, "train": 2}
LEAST_LEFT = 0.5


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Of the images that stay."""
    groups = defaultdict(list)
    for item in items:
        if item.stays:
            groups[key(item)].append(item)
    return list(groups.values())


def take_suggestions(items: Sequence[Item], report: Results, above: float) -> Iterator[str]:
    """Yields a note for each target whose probabilities are not to be acted on."""
    metrics = report["data/label-noise"].metrics
    for index, target in enumerate(report.dataset.targets):
        suffix = f":{target.name}" if index else ""
        if not metrics.get(f"calibrated{suffix}"):
            yield (
                f"No {target.name} was changed for --relabel-above, as this audit could not show "
                "that its probabilities hold on these images; review the suspects instead."
            )
            continue
        names = (f"suggested_label{suffix}", f"label_error_probability{suffix}")
        if names[0] in report.samples:
            for item, label, chance in zip(
                items, *(report.samples[name] for name in names), strict=True
            ):
                if label and chance > above and not item.kept and not item.changes:
                    labels = target.parse(label)
                    item.relabel(target.name, labels, f"as it was {chance:.0%} likely to be wrong")


def take_decisions(
    items: Sequence[Item], placed: dict[int, Decision], targets: Sequence[TargetSummary]
) -> None:
    known = {target.name: target for target in targets}
    for row, decision in placed.items():
        item = items[row]
        item.kept, item.distinct = True, decision.distinct
        item.held = decision.action == "keep" or decision.held
        if decision.action == "drop" and item.stays:
            item.leave_out("your decision", "dropped in the review")
        for name, labels in decision.labels.items() if decision.action == "relabel" else ():
            target = known.get(name)
            if not target or not target.allows(labels):
                raise AuditError(
                    f"The decision on {item.path} gives {name} {labels}, which this dataset "
                    "lacks; fix it."
                )
            item.relabel(name, labels, "by your decision")
    # A decision is about the picture, so it also holds for an identical copy with the same label.
    decided = {
        (items[row].identical, d.label): d for row, d in placed.items() if d.action == "relabel"
    }
    for item in items:
        if not item.kept and (
            twin := decided.get((item.identical, "|".join(item.first_labels or ())))
        ):
            for name, labels in twin.labels.items():
                item.relabel(name, labels, f"like its copy {twin.path}")


def remove_copies(items: Sequence[Item]) -> None:
    _set_aside_conflicts(items)
    _leave_out_identical(items)


def _set_aside_conflicts(items: Sequence[Item]) -> None:
    """Copies that a person has labelled stay, and so do those that agree with them."""
    for copies in grouped(items, lambda item: item.picture):
        for name in copies[0].labels:
            labelled = [item for item in copies if item.stays and item.labels[name] is not None]
            if len(spread := {tuple(item.labels[name] or ()) for item in labelled}) > 1:
                settled = [item.labels[name] for item in labelled if item.kept]
                for item in (item for item in labelled if item.labels[name] not in settled):
                    item.set_aside = True
                    shown = wording.listing("|".join(labels) for labels in sorted(spread))
                    item.changes.append(
                        ("set aside: conflicting labels", f"its picture is labelled {shown}")
                    )


def _leave_out_identical(items: Sequence[Item]) -> None:
    """The copy that stays is a held-out one, if there is one."""
    for copies in grouped(items, lambda item: (item.identical, repr(item.labels))):
        first, *others = sorted(
            copies, key=lambda item: (PRECEDENCE[item.split], not item.held, not item.kept)
        )
        for item in (item for item in others if not item.held):
            item.leave_out("identical copy", f"of {first.path}")


def remove_leaks(items: Sequence[Item]) -> None:
    """Takes a picture or group out of the earlier split, so that the test set stays comparable."""
    held_out = {item.identical for item in items if item.stays and item.split != "train"}
    for kind, key in (("picture", lambda i: i.picture), ("group", lambda i: i.group or id(i))):
        for together in grouped(items, key):
            last = min(together, key=lambda item: PRECEDENCE[item.split])
            for item in together:
                if item.split != last.split and not item.held:
                    item.leave_out("leak", f"its {kind} is also in {last.split}, as {last.path}")

    for item in (item for item in items if item.stays and item.later_copy >= 0 and not item.held):
        if (copy := items[item.later_copy]).identical in held_out:
            item.leave_out("leak", f"its picture is also in {copy.split}, as {copy.path}")


def refuse_heavy_losses(items: Sequence[Item]) -> None:
    """Where removing the leaks has taken so much that new splits would serve better."""
    val = [item for item in items if item.split == "val"]
    if any(item.changes[-1][0] == "left out: leak" for item in val if not item.stays) and not any(
        item.stays for item in val
    ):
        raise AuditError("Repairing the leaks would empty val; give --resplit to make new splits.")

    def pictures(counted: Callable[[Item], bool]) -> Counter:
        train = (item for item in items if item.split == "train" and counted(item))
        return Counter(
            label
            for label, _ in {(c, item.picture) for item in train for c in item.first_labels or ()}
        )

    copy_or_leak = ("left out: leak", "left out: identical copy")
    before = pictures(lambda item: item.stays or item.changes[-1][0] in copy_or_leak)
    after = pictures(lambda item: item.stays)
    if gutted := [c for c, size in sorted(before.items()) if after[c] < LEAST_LEFT * size]:
        losses = wording.listing(
            f"{c} with {after[c]} of its {before[c]} training pictures" for c in gutted
        )
        raise AuditError(
            f"Repairing the leaks would leave {losses}; give --resplit to make new splits instead."
        )


def needs_resplit(report: Results) -> bool:
    """Whether `audit fix` would refuse, or leave a finding, without `--resplit`."""
    findings = [finding for _, finding in report.ranked_findings() if not finding.accepted]
    if any(finding.resplits for finding in findings):
        return True
    if not any(finding.partners for finding in findings):
        return False
    items = items_of(report.samples, report.dataset.targets)
    remove_copies(items)
    remove_leaks(items)
    try:
        refuse_heavy_losses(items)
    except AuditError:
        return True
    return False


def left_by_keeping(items: Sequence[Item]) -> Iterator[str]:
    """A note for each leak or conflict that is still there because of a person's decisions."""
    later = [
        [item, items[item.later_copy]]
        for item in items
        if item.stays
        and item.later_copy >= 0
        and items[item.later_copy].stays
        and items[item.later_copy].picture != item.picture
    ]
    for copies in (*grouped(items, lambda item: item.picture), *later):
        paths, crosses = (
            wording.listing(one.path for one in copies),
            len({one.split for one in copies}) > 1,
        )
        if all(item.distinct for item in copies):
            if crosses:
                yield (
                    f"You called {paths} different, so they stay. They match so closely that the "
                    "next audit fails them as a leak, unless you `audit accept` that."
                )
        elif any(item.kept for item in copies):
            if crosses:
                yield f"As you decided, a leak remains: {paths} are one picture, in two splits."
            if len({repr(item.labels) for item in copies if item.labelled}) > 1:
                yield (
                    f"As you decided, a conflict remains: {paths} are one picture, with two labels."
                )
    for group in grouped(items, lambda item: item.group):
        last = min((item.split for item in group), key=lambda split: PRECEDENCE.get(split, 9))
        if held := [item.path for item in group if item.group and item.held and item.split != last]:
            yield (
                f"As you decided, a leak remains: the group of {wording.listing(held)} is also in "
                f"{last}."
            )
