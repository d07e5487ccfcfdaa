"""Turns an image file's bytes into upright 8-bit RGB, whatever its name claims."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, TiffImagePlugin, UnidentifiedImageError

from auditor import wording
from auditor.constants import MAX_PIXELS
from auditor.inputs.files import is_dicom
from auditor.inputs.images import bit_depth
from auditor.inputs.images.bit_depth import Range, Ranges
from auditor.inputs.images.capture import capture
from auditor.inputs.images.dicom import Dicom
from auditor.inputs.images.memory_budget import MemoryBudget

# An allow-list, because Pillow would hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF", "AVIF")
STANDARD_LUMA_SUM = 3688  # Of the JPEG standard's luminance table, which is quality 50.
BUDGET = MemoryBudget(2**30)
BYTES_A_PIXEL = 16  # Pillow's own four, and the copies that are made on the way.
STAND_INS = {
    (b"<!doctype html", b"<html"): "a web page, not an image",
    (b"version https://git-lfs",): "a Git LFS pointer, which `git lfs pull` would replace",
}
TURNS = {  # By EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
T = TypeVar("T")


class Undecodable(Exception):
    """Says in a few words what is wrong with a file."""


@dataclass(frozen=True)
class Decoded:
    image: Image.Image
    size: tuple[int, int]  # Upright and in full; `image` may be a smaller draft.
    format: str
    mode: str
    jpeg_quality: int  # 0 for other formats.
    has_pages: bool  # Or frames. `image` is the first.
    is_deep: bool  # The file has more than 8 bits a channel.
    deep_pixels: np.ndarray | None  # Those, upright, unless they are in colour.
    extent: Range  # Of those.
    taken: float  # Seconds, by the camera's own clock; 0 if that is not known.
    camera: int  # A checksum of its make, model and serial number.
    # What a plain `Image.open(...).convert("RGB")` would get wrong:
    turned: bool
    clipped: bool
    hidden_colours: bool


@contextmanager
def strict_pillow() -> Iterator[None]:
    """Overrides two of Pillow's globals, which the user's code may have set, and restores them."""
    before = ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS
    ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS = False, MAX_PIXELS
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS = before


def decode(data: bytes, least_side: int | None = None, ranges: Ranges | None = None) -> Decoded:
    return with_decoded(lambda decoded: decoded, data, least_side, ranges)


def with_decoded(
    use: Callable[[Decoded], T],
    data: bytes,
    least_side: int | None = None,
    ranges: Ranges | None = None,
    most_bytes: int = 0,
) -> T:
    """Calls `use` while the image's memory is still claimed. MemoryError says nothing of the file.

    With `least_side`, a large JPEG is decoded at the smallest scale that keeps that side. Deep
    pixels of a kind that `ranges` lacks are scaled by a range of their own. An image that needs
    more than `most_bytes` of memory raises MemoryError.
    """

    def attempt(alone: bool) -> T:
        with _explained(data, BUDGET.total):
            image, kind = _open(data)
            size = image.size
            _check_size(size)
            if least_side and isinstance(image, Image.Image):
                image.draft(None, (least_side, least_side))
        needed = BYTES_A_PIXEL * image.size[0] * image.size[1]
        if most_bytes and needed > most_bytes:
            raise MemoryError
        with BUDGET.claim(BUDGET.total if alone else needed):
            with _explained(data, needed):
                decoded = _decode(data, image, kind, size, ranges or {})
            return use(decoded)

    with suppress(MemoryError, Undecodable):  # Other threads may have held the memory.
        return attempt(alone=False)
    return attempt(alone=True)


@contextmanager
def _explained(data: bytes, needed: int) -> Iterator[None]:
    if not data:
        raise Undecodable("the file is empty")
    try:
        yield
    except UnidentifiedImageError:
        start = data[:200].lstrip().lower()
        found = (what for starts, what in STAND_INS.items() if start.startswith(starts))
        raise Undecodable(
            next(found, _bands(data) or "not an image in a supported format")
        ) from None
    except Image.DecompressionBombError:
        raise Undecodable(f"over the limit of {MAX_PIXELS:,} pixels") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise many kinds on damaged data.
        # Those of JPEG and WebP raise the same when they lack memory, and then this raises too.
        np.empty(needed, np.uint8)
        raise Undecodable(wording.first_line(error)) from None


def _bands(data: bytes) -> str:
    """Names a sound TIFF that has more bands than Pillow reads."""
    with suppress(Exception):
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[:16] if data[2] == 43 else data[:8])
        (file := io.BytesIO(data)).seek(tags.next)
        tags.load(file)
        if (bands := tags[TiffImagePlugin.SAMPLESPERPIXEL]) > 1:
            return f"a TIFF with {bands} bands, which is not supported; export grey or RGB images"
    return ""


def _decode(data: bytes, opened: Any, kind: str, size: tuple[int, int], ranges: Ranges) -> Decoded:
    image = opened.to_pillow() if kind in ("HEIC", "DCM") else opened
    mode, quality = image.mode, _jpeg_quality(image)
    # The further frames of a JPEG or a HEIC are previews and depth maps.
    has_pages = kind not in ("JPEG", "HEIC") and getattr(image, "is_animated", False)
    has_pages = has_pages or (kind == "DCM" and opened.has_frames)
    is_deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", ())) and kind != "BMP"
    image.load()
    if kind == "JPEG" and _is_cut_short(data, image):
        raise Undecodable("the picture is cut short, and grey from there on")
    turn, (taken, camera) = orientation(image), capture(image)
    # Not `exif_transpose`, which writes all the tags anew and fails on a mistyped one.
    image = image.transpose(TURNS[turn]) if turn in TURNS else image
    extent, scale, stored = (0.0, 0.0), None, None
    if numbers := bit_depth.kind_of(mode):
        stored = np.asarray(image)
        values = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
        extent = bit_depth.extent(values)
        scale = ranges.get(numbers) or bit_depth.range_for(numbers, *extent)
        image = Image.fromarray(bit_depth.to_eight_bits(values, scale))
    image, hidden_colours = _opaque_rgb(image)
    return Decoded(
        image=image,
        size=(size[1], size[0]) if turn >= 5 else size,
        format=kind,
        mode=mode,
        jpeg_quality=quality,
        has_pages=has_pages,
        is_deep=is_deep or bool(numbers),
        deep_pixels=stored,
        extent=extent,
        taken=taken,
        camera=camera,
        turned=turn != 1,
        clipped=scale not in (None, (0, 255)) and kind != "DCM",
        hidden_colours=hidden_colours,
    )


def _is_cut_short(data: bytes, image: Image.Image) -> bool:
    """libjpeg paints grey what the data lacks. Bytes added at the end change only such a file."""
    width, height = image.size
    if image.getpixel((width - 1, height - 1)) not in (128, (128, 128, 128)):
        return False
    foot = (0, height - max(1, height // 16), width, height)
    if (np.asarray(image.crop(foot)) != 128).any():
        return False
    body, marker, rest = data.rpartition(b"\xff\xd9")
    longer = Image.open(io.BytesIO(body + bytes(range(255)) * 4 + marker + rest), formats=["JPEG"])
    longer.draft(None, (max(1, width - 1), max(1, height - 1)))
    return longer.size == image.size and longer.tobytes() != image.tobytes()


def _open(data: bytes) -> tuple[Any, str]:
    if is_dicom(data) and not data.startswith(b"\xff\xd8"):
        return Dicom(data), "DCM"
    # Not through pillow_heif's opener, which would stay registered in the user's process.
    if pillow_heif.get_file_mimetype(data).startswith("image/hei"):
        return pillow_heif.open_heif(data), "HEIC"
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    return image, "JPEG" if image.format == "MPO" else str(image.format)


def _check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError


def orientation(image: Image.Image) -> int:
    try:
        stated = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Broken metadata does not spoil the pixels.
        return 1
    return int(stated) if stated in range(1, 9) else 1


def _jpeg_quality(image: Image.Image) -> int:
    """Inverts libjpeg's scaling of the standard table."""
    tables = getattr(image, "quantization", None)
    if not tables:
        return 0
    scale = 100 * sum(tables[min(tables)]) / STANDARD_LUMA_SUM
    return max(1, round((200 - scale) / 2 if scale <= 100 else 5000 / scale))


def _opaque_rgb(image: Image.Image) -> tuple[Image.Image, bool]:
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
        return flat, _hides_a_pattern(rgba)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            managed = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
            return managed or image.convert("RGB"), False
        except ImageCms.PyCMSError:  # A broken profile does not spoil the pixels.
            pass
    return (image if image.mode == "RGB" else image.convert("RGB")), False


def _hides_a_pattern(rgba: Image.Image) -> bool:
    """Dropping alpha shows something else than the picture on a plain ground."""
    pixels = np.asarray(rgba.resize((64, 64), Image.Resampling.NEAREST)).reshape(-1, 4)
    hidden, colours = pixels[pixels[:, 3] < 16, :3], pixels[:, :3]
    if len(hidden) < 0.02 * len(pixels):
        return False
    drawn_in_alpha_alone = colours.std(0).max() < 1 and len(hidden) < len(pixels)
    return bool(hidden.std(0).max() > 12 or drawn_in_alpha_alone)


def encode_jpeg(image: Image.Image, quality: int = 85) -> bytes:
    """Carries over no metadata."""
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality, comment=b"")
    return buffer.getvalue()
