"""What `auditor.watch()` adds to the time of a training."""

import statistics
import time
from contextlib import nullcontext

import timm
import torch

import auditor


def seconds(context):
    torch.manual_seed(0)
    model = timm.create_model("resnet18", pretrained=True, num_classes=5)
    data = torch.utils.data.TensorDataset(torch.randn(320, 3, 64, 64), torch.randint(5, (320,)))
    optimizer, start = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9), time.process_time()
    with context:
        for _ in range(4):
            for images, labels in torch.utils.data.DataLoader(data, 16, shuffle=True):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(images), labels).backward()
                optimizer.step()
    return time.process_time() - start


if __name__ == "__main__":
    ratios = [seconds(auditor.watch()) / seconds(nullcontext()) for _ in range(3)]
    print(f"Watching adds {statistics.median(ratios) - 1:.1%} of processor time:", *ratios)
