"""Sizes past which input is refused at once. Each lies well above real use."""

MAX_PIXELS = 250_000_000  # The largest phone cameras give 200 million.
MAX_FILE_BYTES = 2 * 1024**3
MAX_ZIP_BYTES = 500 * 1024**3  # Unpacked; ImageNet-1k is about 150 GB.
MAX_CLASSES = 50_000  # ImageNet-21k has 21,841.
