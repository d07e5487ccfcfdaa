"""When a photo was taken, and with which camera."""

import zlib
from datetime import UTC, datetime

from PIL import ExifTags, Image


def capture(image: Image.Image) -> tuple[float, int]:
    try:
        tags, names = image.getexif(), ExifTags.Base
        details = tags.get_ifd(ExifTags.IFD.Exif)
        taken = datetime.strptime(details[names.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
    except Exception:  # Most files have no such tag, and some a damaged one.
        return 0.0, 0
    camera = tags.get(names.Make), tags.get(names.Model), details.get(names.BodySerialNumber)
    return taken.replace(tzinfo=UTC).timestamp(), zlib.crc32(ascii(camera).encode())
