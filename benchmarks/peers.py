"""What the audit is timed against. Each runs in its own process, and writes its stages' seconds.

python -m benchmarks.peers NAME PHOTOS RESULT.json [BATCH]
"""

import json
import sys
import time
from pathlib import Path

BATCHES = (1, 2, 4, 8, 16, 32)
GPU_BATCH, GPU_WORKERS = 256, 16


class Stages(dict):
    def __init__(self):
        self.since = time.perf_counter()

    def end(self, name):
        now = time.perf_counter()
        self[name], self.since = now - self.since, now


def resnet50():
    import timm

    return timm.create_model("resnet50", pretrained=True, num_classes=0).eval()


def batches(photos):
    """Seconds per image at each batch size, so that the recipe can run at its best."""
    import torch

    if torch.cuda.is_available():
        return {GPU_BATCH: 0}
    model, images, seconds = resnet50(), torch.randn(max(BATCHES), 3, 224, 224), {}
    with torch.inference_mode():
        for size in BATCHES:
            model(images[:size])
            start = time.perf_counter()
            for batch in images.split(size):
                model(batch)
            seconds[size] = (time.perf_counter() - start) / len(images)
    return seconds


def recipe(photos, batch):
    stages = Stages()
    import datasets
    import timm
    import torch
    from cleanlab import Datalab
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from torchvision.datasets import ImageFolder

    stages.end("imports")
    model = resnet50()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    folder = ImageFolder(photos, transform)
    on_gpu = torch.cuda.is_available()
    device, workers = ("cuda", GPU_WORKERS) if on_gpu else ("cpu", 1)
    loader = torch.utils.data.DataLoader(folder, int(batch), num_workers=workers, pin_memory=on_gpu)
    model.to(device)
    with torch.inference_mode(), torch.autocast(device, enabled=on_gpu):
        features = torch.cat([model(images.to(device, non_blocking=True)) for images, _ in loader])
    features = torch.nn.functional.normalize(features.float()).cpu().numpy()
    stages.end("features")
    classifier = LogisticRegression(max_iter=1000)
    probabilities = cross_val_predict(classifier, features, folder.targets, method="predict_proba")
    stages.end("cross-validation")
    columns = {"image": [path for path, _ in folder.samples], "label": folder.targets}
    table = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())
    lab = Datalab(table, label_name="label", image_key="image")
    lab.find_issues(features=features, pred_probs=probabilities)
    ran = set(lab.get_issue_summary()["issue_type"])
    assert {"label", "near_duplicate", "blurry"} <= ran, f"Datalab ran only {ran}"
    stages.end("Datalab")
    return stages


def cleanvision(photos):
    stages = Stages()
    from cleanvision import Imagelab

    stages.end("imports")
    Imagelab(str(photos)).find_issues()
    stages.end("checks")
    return stages


def forward(photos):
    """The audit's own network on one batch that is already in memory, once per distinct file."""
    import itertools

    import numpy as np

    from auditor.compute.networks.batches import side_by_side
    from auditor.evidence.images.embeddings import encoder_for, look_of
    from auditor.inputs.files import content_hash
    from benchmarks.common import evidence

    store = evidence(photos, no_cache=True)
    samples, weights, device, cache = map(store.get, ("samples", "embedder", "device", "cache"))
    encoder = encoder_for(weights, look_of(weights, "auto"), device, cache)
    shape = (encoder.batch, 3, encoder.preprocessing.size, encoder.preprocessing.size)
    batch = np.random.default_rng(0).standard_normal(shape, np.float32)
    encoder.network(batch)
    count = len({content_hash(samples.read(row)) for row in range(len(samples))})
    stages = Stages()
    repeated = itertools.repeat(batch, -(-count // len(batch)))
    done = sum(
        map(len, side_by_side(encoder.network, repeated, device, encoder.precision != "int8"))
    )
    stages.end("forward")
    return {"forward": stages["forward"] * count / done}


if __name__ == "__main__":
    name, photos, result, *more = sys.argv[1:]
    peer = {peer.__name__: peer for peer in (batches, recipe, cleanvision, forward)}[name]
    Path(result).write_text(json.dumps(peer(Path(photos), *more)))
