"""An ordinary training script, for benchmarks.commands to time: train, watch, or only predict."""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import timm
import torch
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
transform = T.Compose([T.Resize((224, 224)), T.ToTensor(), NORMALIZE])
STEPS = 40


def main(mode):
    torch.manual_seed(0)
    train, val = (ImageFolder(f"data/{split}", transform) for split in ("train", "val"))
    model = timm.create_model("resnet18", pretrained=True, num_classes=len(train.classes))
    if mode == "predict":  # What the audit scores: all of val, and 600 training images.
        start, some = time.perf_counter(), torch.randperm(len(train))[:600].tolist()
        with torch.inference_mode():
            for images, _ in torch.utils.data.DataLoader(
                val + torch.utils.data.Subset(train, some), 4
            ):
                model.eval()(images)
        Path("bare.json").write_text(json.dumps({"forward": time.perf_counter() - start}))
        return
    optimizer = torch.optim.AdamW(model.parameters(), 5e-4)
    sampler = torch.utils.data.RandomSampler(train, num_samples=16 * STEPS)
    for images, labels in torch.utils.data.DataLoader(train, 16, sampler=sampler):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        right = sum(
            (model(x).argmax(1) == y).sum() for x, y in torch.utils.data.DataLoader(val, 16)
        )
    print(f"val accuracy {right / len(val):.3f}")
    torch.save(model.state_dict(), "best.pt")


if __name__ == "__main__":
    if sys.argv[1] == "watch":
        import auditor
    with auditor.watch() if sys.argv[1] == "watch" else nullcontext():
        main(sys.argv[1])
