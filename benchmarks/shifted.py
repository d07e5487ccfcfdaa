"""Really fine-tuned models, and folders of shifted images to try them on."""

import random
import shutil

import numpy as np
import timm
import torch
from PIL import Image, ImageFilter, ImageOps
from torchvision import transforms
from torchvision.datasets import ImageFolder

SIZE = 128
ARCHITECTURES = ("resnet18", "mobilenetv3_large_100", "convnext_tiny")
NORMALIZE = [
    transforms.ToTensor(),
    transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
]
EVALUATE = transforms.Compose([transforms.Resize((SIZE, SIZE)), *NORMALIZE])


def noisy(image):
    noise = np.random.default_rng(0).normal(0, 45, (image.height, image.width, 3))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def sketched(image):
    edges = image.convert("L").filter(ImageFilter.GaussianBlur(1.2)).filter(ImageFilter.FIND_EDGES)
    return ImageOps.invert(edges.point(lambda value: 14 * value)).convert("RGB")


STYLES = {
    "unchanged": lambda image: image,
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "noisy": noisy,
    "dark": lambda image: image.point(lambda value: 255 * (value / 255) ** 2.5 * 0.4),
    "grey": lambda image: image.convert("L").convert("RGB"),
    "cartoon": lambda image: ImageOps.posterize(image.filter(ImageFilter.MedianFilter(9)), 2),
    "sketch": sketched,
}


def split(source, target, shares):
    """Copy class folders into the named splits, once."""
    if not target.exists():
        for folder in sorted(path for path in source.iterdir() if path.is_dir()):
            files = sorted(folder.iterdir())
            random.Random(0).shuffle(files)
            names = [
                name for name, share in shares.items() for _ in range(round(share * len(files)))
            ]
            for file, name in zip(files, names, strict=False):
                (target.parent / name / folder.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target.parent / name / folder.name)
    return target


def restyle(source, target, change):
    if not target.exists():
        for file in sorted(source.rglob("*.jpg")):
            (target / file.parent.name).mkdir(parents=True, exist_ok=True)
            image = change(Image.open(file).convert("RGB"))
            image.save(target / file.parent.name / file.name, quality=90)
    return target


def fine_tune(data, architecture, file, steps=100):
    if not file.exists():
        torch.manual_seed(0)
        augment = [transforms.RandomResizedCrop(SIZE, (0.6, 1)), transforms.RandomHorizontalFlip()]
        train = ImageFolder(data / "train", transforms.Compose([*augment, *NORMALIZE]))
        model = timm.create_model(architecture, pretrained=True, num_classes=len(train.classes))
        torch.nn.init.zeros_(model.get_classifier().weight)
        if architecture == "convnext_tiny":  # Its last stage is enough to make a strong model.
            torch.nn.Sequential(model.stem, model.stages[:-1]).requires_grad_(False)
            steps //= 2
        model.to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=steps)
        sampler = torch.utils.data.RandomSampler(train, num_samples=16 * steps)
        for images, labels in torch.utils.data.DataLoader(train, 16, sampler=sampler):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()
        torch.save(model.state_dict(), file)
    return file


def cases(data, work):
    """(dataset, architecture, checkpoint, production folder)"""
    amazon, webcam = (
        split(data / "office" / name, work / name, {f"{name}/train": 0.7, f"{name}/val": 0.3})
        for name in ("amazon", "webcam")
    )
    shares = {"flowers/train": 0.6, "flowers/val": 0.2, "spare": 0.2}
    flowers = split(data / "flowers", work / "flowers", shares)
    shifts = {
        amazon: [data / "office/webcam"],
        webcam: [data / "office/amazon"],
        flowers: [restyle(work / "spare", work / name, change) for name, change in STYLES.items()],
    }
    for source, targets in shifts.items():
        for architecture in ARCHITECTURES:
            checkpoint = fine_tune(source, architecture, work / f"{source.name}-{architecture}.pt")
            yield from ((source, architecture, checkpoint, target) for target in targets)


def skewed(source, target):
    """Each class in turn keeps half the share of the one before, and at least three images."""
    if not target.exists():
        folders = sorted(source.iterdir())
        random.Random(target.name).shuffle(folders)
        for rank, folder in enumerate(folders):
            files = sorted(folder.iterdir())
            (target / folder.name).mkdir(parents=True)
            for file in files[: max(3, len(files) >> rank)]:
                shutil.copy(file, target / folder.name)
    return target


def unseen_cases(shifts, work):
    """The same from each domain of <family>/<domain>/<class> to the family's other domains."""
    for domain in sorted(path for path in shifts.glob("*/*") if path.is_dir()):
        name = f"{domain.parent.name}-{domain.name}"
        source = split(domain, work / name, {f"{name}/train": 0.7, f"{name}/val": 0.3})
        for architecture in ARCHITECTURES[:2]:
            checkpoint = fine_tune(source, architecture, work / f"{name}-{architecture}.pt")
            others = sorted(set(domain.parent.iterdir()) - {domain})
            yield from ((source, architecture, checkpoint, target) for target in others)
