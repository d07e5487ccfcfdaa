"""One more opinion on each label: that of the embedder, fine-tuned without the image's fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.cache import Arrays, Cache
from auditor.compute import linear_probe
from auditor.compute.threads import blocks, threaded
from auditor.config import Config
from auditor.errors import NotApplicable
from auditor.evidence.data.label_views import fit_twice
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.images.features import Features
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.progress import Progress

BATCH, RATE, HEAD_RATE = 32, 5e-5, 1e-2
# On a CPU and on a GPU: the epochs, the most steps for a fold, and the share of layers that learn.
BUDGETS = {True: (1, 300, 1 / 3), False: (3, 1500, 1.0)}
ROBUSTNESS = 0.5  # Of the generalized cross-entropy, which lets go of labels that it cannot fit.
MOST_UNASKED = 50_000


@dataclass(frozen=True)
class FineTuning:
    scan: Scan
    embeddings: Embeddings
    features: Features
    seed: int
    cache: Cache
    progress: Progress

    def __call__(
        self, rows: np.ndarray, labels: np.ndarray, classes: int, folds: np.ndarray
    ) -> np.ndarray:
        """Class probabilities for these rows."""

        def compute() -> Arrays:
            found = np.zeros((len(rows), classes), np.float32)
            heads = linear_probe.fold_models(
                self.features.vectors, rows, labels, classes, folds, fit_twice
            )
            for number, (fold, head) in enumerate(heads.items(), 1):
                held, title = folds == fold, f"Fine-tuning, fold {number} of {len(heads)}"
                found[held] = self._fold(head, rows[~held], labels[~held], rows[held], title)
            return {"probabilities": found}

        key = (self.embeddings.key, rows, labels, folds, self.seed)
        return self.cache.remember("fine-tuning", key, compute)["probabilities"]

    def _fold(
        self,
        head: linear_probe.Linear,
        rows: np.ndarray,
        labels: np.ndarray,
        held: np.ndarray,
        title: str,
    ) -> np.ndarray:
        """It starts from the fold's linear probe, so that a short training can only add to it."""
        import torch
        from torch.nn import functional

        from auditor.compute.networks.fast_inference import normalizer
        from auditor.inputs.models.rng import seeded

        encoder, project = self.embeddings.encoder, self.features.project
        device, normalized = encoder.device, normalizer(encoder.preprocessing, encoder.device)
        epochs, most_steps, share = BUDGETS[device.is_cpu]
        model = encoder.weights.build(0, encoder.preprocessing.size).to(device.name).eval()
        layers = list(model.parameters())
        for layer in layers[: int((1 - share) * len(layers))]:
            layer.requires_grad_(False)
        centre, axes, weights, bias = (
            torch.tensor(one, dtype=torch.float32, device=device.name)
            for one in (project.centre, project.axes, head.weights, head.bias)
        )

        def prepare(some: np.ndarray) -> np.ndarray:
            return encoder.squares(map(self.scan.copy, some))

        def logits(images: np.ndarray) -> Any:
            kind = device.name.partition(":")[0]
            with torch.autocast(kind, torch.bfloat16, enabled=device.precision == "bfloat16"):
                output = model(normalized(torch.from_numpy(images).to(device.name)))
            return (
                functional.normalize((functional.normalize(output.float()) - centre) @ axes)
                @ weights
                + bias
            )

        rng = np.random.default_rng(self.seed)
        order = np.concatenate([rng.permutation(len(rows)) for _ in range(epochs)])
        batches = [order[block] for block in blocks(len(order), BATCH)][:most_steps]
        groups = [
            [one for one in layers if one.requires_grad],
            [weights.requires_grad_(), bias.requires_grad_()],
        ]
        optimizer = torch.optim.AdamW(
            [{"params": one} for one in groups], weight_decay=0, fused=True
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, [RATE, HEAD_RATE], len(batches) + 10, pct_start=0.2
        )
        with (
            seeded(self.seed),
            torch.enable_grad(),
            self.progress.track(title, len(batches)) as advance,
        ):
            for batch, images in zip(
                batches, threaded(lambda some: prepare(rows[some]), batches), strict=True
            ):
                right = logits(images).softmax(1)[np.arange(len(batch)), labels[batch]]
                optimizer.zero_grad()
                (1 - (right + 1e-8) ** ROBUSTNESS).mean().backward()
                optimizer.step()
                schedule.step()
                advance(1)
        with torch.no_grad():
            parts = threaded(prepare, (held[block] for block in blocks(len(held), BATCH)))
            return np.concatenate([logits(images).softmax(1).cpu().numpy() for images in parts])


@provider
def fine_tuning(
    scan: Scan,
    embeddings: Embeddings,
    features: Features,
    config: Config,
    cache: Cache,
    progress: Progress,
) -> FineTuning:
    is_cheap = (
        embeddings.encoder.device.name.startswith("cuda") and len(scan.readable) <= MOST_UNASKED
    )
    if config.fine_tune == "no" or (config.fine_tune == "auto" and not is_cheap):
        raise NotApplicable("Give --fine-tune yes.")
    return FineTuning(scan, embeddings, features, config.seed, cache, progress)
