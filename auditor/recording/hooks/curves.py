"""Loss and accuracy per epoch, summed on the device so that training never waits for them."""

from collections import defaultdict

import torch
from torch import Tensor

from auditor.evidence.setup import experiments
from auditor.evidence.setup.loop import Epoch
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.passes import Pass
from auditor.recording.readings import MISCOUNTS, Tally
from auditor.recording.tensors import as_labels, as_logits

TALLIED_EPOCHS = 4


class Curves:
    def __init__(self) -> None:
        self._sums: dict[Feed, dict[int, list[Tensor]]] = defaultdict(dict)
        self._batches: dict[Feed, dict[int, dict[int, Tensor]]] = defaultdict(dict)
        self._kind = "logits"  # Of the model's output, when it was last looked at closely.

    @torch.no_grad()
    def add(self, one: Pass) -> None:
        if one.feed is None or not one.heads or (one.is_foreign and not one.trained):
            return
        self._kind = one.kinds[0] if one.kinds else self._kind
        logits = one.heads[0]
        taken = next((own for own in one.taken if own.values.shape == logits.shape), None)
        target = taken.target if taken else one.labels
        if (
            target is None
            or len(target) != len(logits)
            or target.numel() not in (len(logits), logits.numel())
        ):
            return
        binary = taken.binary if taken else target.numel() == logits.numel()
        if binary and target.numel() != logits.numel():
            return
        if taken:  # What the loss got, since the loop may have changed the model's output.
            logits = as_logits(
                taken.values, "sigmoids" * (taken.function == "binary_cross_entropy")
            )
        else:
            logits = as_logits(logits, self._kind)
        labels = as_labels(target.to(logits.device), logits, binary)
        labels = labels if binary else labels.clamp(0, logits.shape[1] - 1)
        right = ((logits > 0) == labels).all(1) if binary else logits.argmax(1) == labels
        loss = experiments.label_loss(logits, labels) * len(labels)
        sums = self._sums[one.feed].setdefault(one.epoch, [torch.zeros(()) for _ in range(3)])
        sums[:] = sums[0] + loss, sums[1] + right.sum(), sums[2] + len(labels)
        if one.epoch <= TALLIED_EPOCHS:
            taken_loss = torch.nan if one.mean_loss is None else one.mean_loss
            row = [len(labels), taken_loss, right.sum(), *_miscounts(logits, labels, binary)]
            new = torch.stack([torch.as_tensor(x, device=logits.device).float() for x in row])
            batches = self._batches[one.feed].setdefault(one.epoch, {})
            # Of two passes over one batch, only what they agree on is known.
            old = batches.get(one.batch, new)
            merged = torch.where(old == new, new, torch.nan)
            merged[0], merged[1] = new[0], torch.where(old[1].isnan(), new[1], old[1])
            batches[one.batch] = merged

    def tallies(self, feed: Feed) -> list[Tally]:
        """Of its epochs so far; none if a batch of the last went through no model."""
        epochs = self._batches[feed]
        if len(epochs.get(feed.epochs, ())) != feed.served or not feed.served:
            return []
        tables = (
            torch.stack([*rows.values()]).cpu().double().numpy().T for rows in epochs.values()
        )
        return [
            Tally(sizes, losses, right, dict(zip(MISCOUNTS, rest, strict=True)))
            for sizes, losses, right, *rest in tables
        ]

    def of(self, feed: Feed) -> list[Epoch]:
        """Without epochs that were broken off, such as a look at one batch."""
        sums = [[float(value) for value in epoch] for epoch in self._sums[feed].values()]
        longest = max((size for *_, size in sums), default=0)
        return [Epoch(loss / n, right / n, int(n)) for loss, right, n in sums if n >= longest / 2]


def _miscounts(logits: Tensor, labels: Tensor, binary: bool) -> list[Tensor | float]:
    """The right answers as each of `MISCOUNTS` would count them."""
    found: dict[str, Tensor] = {}
    if binary:
        found["threshold"] = ((logits > 0.5) == labels).all(1).sum()
    if binary and logits.shape[1] == 1:
        found["one-column"] = (labels == 0).sum()
        found["broadcast"] = ((logits > 0) == labels.T).sum()
    elif not binary:
        ranks = (logits > logits.gather(1, labels[:, None])).sum(1)
        found = {f"top-{k}": (ranks < k).sum() for k in (2, 3, 5) if k < logits.shape[1]}
        found["broadcast"] = (logits.argmax(1)[:, None] == labels).sum()
    return [found.get(name, torch.nan) for name in MISCOUNTS]
