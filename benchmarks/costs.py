"""The costs that findings state, beside what acting on them changes for a fine-tuned ResNet-18."""

import io
from dataclasses import replace

import numpy as np
import timm
import torch
from PIL import Image

from auditor.evidence.store import Store
from auditor.inputs.models.preprocessing import IMAGENET, Preprocessing
from benchmarks.common import evidence, parser, print_table
from benchmarks.corpus import run, suspects

SEEDS, EPOCHS, BATCH, FLIPPED = 3, 6, 32, 0.1
INPUT = Preprocessing(*IMAGENET, 96, 0.0, "bilinear")


def tensors(pictures):
    return torch.from_numpy(np.stack(list(map(INPUT, pictures))))


def pictures_of(store):
    scan = store.get("scan")
    return [
        scan.picture(row) if ok else Image.new("RGB", (8, 8))
        for row, ok in enumerate(scan.readable)
    ]


def accuracies(images, labels, test_images, test_labels):
    """After fine-tuning, for each seed."""
    scores, labels = [], torch.as_tensor(labels).long()
    half = torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())
    for seed in range(SEEDS):
        torch.manual_seed(seed)
        model = timm.create_model(
            "resnet18.tv_in1k", pretrained=True, num_classes=int(labels.max()) + 1
        )
        model = model.to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        batches = [
            b
            for _ in range(EPOCHS)
            for b in torch.randperm(len(labels)).tensor_split(len(labels) // BATCH)
        ]
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-4, len(batches))
        for batch in batches:
            optimizer.zero_grad()
            with half:
                loss = torch.nn.functional.cross_entropy(model(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad(), half:
            scores.append((model.eval()(test_images).argmax(1).numpy() == test_labels).mean())
    return np.array(scores)


def scored(images, labels, train, held_out):
    return accuracies(images[train], labels[train], images[held_out], labels[held_out])


def changed(store, **changes):
    given = {name: store.get(name) for name in ("config", "cache", "progress")}
    return Store(samples=replace(store.get("samples"), **changes), **given)


def stated(store, check):
    return run(store, check)[0][check].findings[0].cost or 0.0


def leak(data):
    store = evidence(data / "bone-xray")
    samples, images = store.get("samples"), tensors(pictures_of(store))
    usable, labels = (
        store.get("scan").readable & samples.targets[0].labelled,
        samples.targets[0].labels,
    )
    train, held_out = usable & (samples.splits == "train"), usable & (samples.splits != "train")
    clean = train & ~np.isin(np.arange(len(train)), store.get("leaks").pictures.sources)
    return stated(store, "split-leakage"), *(
        scored(images, labels, rows, held_out) for rows in (train, clean)
    )


def hidden_groups(data):
    stores = [
        evidence(data / "objects", label_column="label", split_column=f"split_by_{by}")
        for by in ("image", "object")
    ]
    images, labels = tensors(pictures_of(stores[0])), stores[0].get("samples").targets[0].labels
    trains = [store.get("samples").splits == "train" for store in stores]
    return stated(stores[0], "hidden-groups"), *(
        scored(images, labels, rows, ~rows) for rows in trains
    )


def split_flowers(data):
    store = evidence(data / "flowers")
    train = np.random.default_rng(0).random(len(store.get("samples"))) < 0.6
    return changed(store, splits=np.where(train, "train", "val")), train


def wrong_labels(data):
    """Acting is taking every suggested label, in train and in val."""
    (store, train), rng = split_flowers(data), np.random.default_rng(1)
    target = store.get("samples").targets[0]
    shifts = rng.integers(1, len(target.classes), len(train)) * (rng.random(len(train)) < FLIPPED)
    noisy = (target.labels + shifts) % len(target.classes)
    store = changed(store, targets=[replace(target, labels=noisy)])
    (results, columns), fixed = run(store, "label-noise"), noisy.copy()
    rows = suspects(results["label-noise"])
    fixed[rows] = [target.classes.index(name) for name in columns["suggested_label"][rows]]
    images = tensors(pictures_of(store))
    return stated(store, "label-noise"), *(
        scored(images, own, train, ~train) for own in (noisy, fixed)
    )


def shortcut(data):
    """Daisies have a corner mark. In the test the others have it, and half are daisies."""
    store, train = split_flowers(data)
    plain, labels = pictures_of(store), store.get("samples").targets[0].labels

    def marked(picture):
        picture = picture.copy()
        picture.paste("white", (0, 0, picture.width // 8, picture.height // 8))
        return picture

    def read(row):
        given[row].save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    given = [marked(one) if label == 0 else one for one, label in zip(plain, labels, strict=True)]
    daisies = np.flatnonzero(~train & (labels == 0))
    others = np.random.default_rng(0).choice(
        np.flatnonzero(~train & (labels > 0)), len(daisies), False
    )
    test = tensors([*(plain[row] for row in daisies), *(marked(plain[row]) for row in others)])
    answers = labels[np.concatenate([daisies, others])]
    before, after = (
        accuracies(tensors(own)[train], labels[train], test, answers) for own in (given, plain)
    )
    return stated(changed(store, read=read, plain_files=False), "shortcuts"), before, after


def main():
    arguments, faults = (
        parser(__doc__),
        {one.__name__: one for one in (leak, hidden_groups, wrong_labels, shortcut)},
    )
    arguments.add_argument("--faults", nargs="+", choices=faults, default=list(faults))
    given, rows = arguments.parse_args(), []
    for name in given.faults:
        cost, before, after = faults[name](given.data)
        changes = 100 * np.abs(after.mean() - before.mean()), 100 * (after - before).std(ddof=1)
        rows.append(
            [
                name,
                f"{100 * cost:.1f}",
                f"{before.mean():.1%}",
                f"{after.mean():.1%}",
                "{:.1f} ± {:.1f}".format(*changes),
            ]
        )
    print_table(["Fault", "Stated cost", "Before", "After", "Measured change"], rows)


if __name__ == "__main__":
    main()
