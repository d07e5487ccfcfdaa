"""Turns an image file's bytes into upright 8-bit RGB, whatever its name claims."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from auditor import words
from auditor.limits import MAX_PIXELS

# An allow-list, because Pillow would hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF", "AVIF")
STANDARD_LUMA_SUM = 3688  # Of the JPEG standard's luminance table, which is quality 50.


class Undecodable(Exception):
    """Says in a few words what is wrong with a file."""


@dataclass(frozen=True)
class Decoded:
    image: Image.Image
    size: tuple[int, int]  # Upright and in full; `image` may be a smaller draft.
    format: str
    mode: str
    jpeg_quality: int  # 0 for other formats.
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


def decode(data: bytes, least_side: int | None = None) -> Decoded:
    """With `least_side`, a large JPEG is decoded at the smallest scale that keeps that side."""
    if not data:
        raise Undecodable("the file is empty")
    try:
        return _decode(data, least_side)
    except UnidentifiedImageError:
        is_page = data.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))
        reason = "a web page, not an image" if is_page else "not an image in a supported format"
        raise Undecodable(reason) from None
    except Image.DecompressionBombError:
        raise Undecodable(f"over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Decoders raise many kinds on damaged data.
        raise Undecodable(words.first_line(error)) from None


def _decode(data: bytes, least_side: int | None) -> Decoded:
    image, kind = _open(data)
    (width, height), mode = image.size, image.mode
    _check_size(image.size)
    quality = _jpeg_quality(image)
    if least_side:
        image.draft(None, (least_side, least_side))
    image.load()
    orientation = _orientation(image)
    if orientation != 1:
        image = ImageOps.exif_transpose(image)
    if orientation >= 5:
        width, height = height, width
    image, clipped = _eight_bit(image)
    image, hidden_colours = _opaque_rgb(image)
    turned = orientation != 1
    return Decoded(image, (width, height), kind, mode, quality, turned, clipped, hidden_colours)


def _open(data: bytes) -> tuple[Image.Image, str]:
    # Not through pi_heif's opener, which would stay registered in the user's process.
    if pi_heif.get_file_mimetype(data).startswith("image/hei"):
        heif = pi_heif.open_heif(data)
        _check_size(heif.size)
        return heif.to_pillow(), "HEIC"
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    return image, "JPEG" if image.format == "MPO" else str(image.format)


def _check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # Broken metadata does not spoil the pixels.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _jpeg_quality(image: Image.Image) -> int:
    """Inverts libjpeg's scaling of the standard table."""
    tables = getattr(image, "quantization", None)
    if not tables:
        return 0
    scale = 100 * sum(tables[min(tables)]) / STANDARD_LUMA_SUM
    return max(1, round((200 - scale) / 2 if scale <= 100 else 5000 / scale))


def _eight_bit(image: Image.Image) -> tuple[Image.Image, bool]:
    """Scales 16-bit, 32-bit and float data by the usual range that holds it."""
    if not image.mode.startswith(("I", "F")):
        return image, False
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    ranges = (1.0, 255, 4095, 65535) if image.mode == "F" else (255, 4095, 65535)
    top = next((top for top in ranges if low >= 0 and high <= top), None)
    scaled = values / top if top else (values - low) / (high - low or 1)
    return Image.fromarray((scaled * 255).round().astype(np.uint8)), top != 255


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
