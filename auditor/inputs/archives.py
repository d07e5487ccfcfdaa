"""Zip and tar files, read in place. Nothing is unpacked by name, so no member can land anywhere."""

import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO

from auditor import wording
from auditor.constants import MAX_ARCHIVE_BYTES, MAX_FILE_BYTES
from auditor.errors import AuditError
from auditor.system.remote import Location, Remote
from auditor.system.spool import Spool

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
# A request to a bucket costs as much as many bytes, so labels are kept as they pass.
REMOTE_BUFFER, LEAST_FETCHED = 2**22, 4096
Member = Callable[[int], bytes]  # Reads up to so many bytes, or all for -1. Raises OSError.
Members = dict[str, Member | None]  # None is a folder.


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise OSError(f"over the limit of {MAX_FILE_BYTES // 1024**3} GB for one file")


def open_archive(location: Location, spool: Spool) -> Members:
    """A compressed tar cannot be read at random, so its members go to `spool`."""
    try:
        # A plain tar that ends in a zip looks like one.
        with location.open("rb") as file:
            is_zip = ".tar" not in location.suffixes and zipfile.is_zipfile(file)
        if is_zip:
            return _zip(location)
        return _tar(location, spool)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError):
        raise AuditError(
            f"{location} is neither a folder nor a whole zip or tar; fetch it again, or give the "
            "folder of images."
        ) from None


def _buffered(location: Location) -> IO[bytes]:
    return location.open("rb", REMOTE_BUFFER if isinstance(location, Remote) else -1)


def _refuse_huge(location: Location, unpacked: int) -> None:
    if unpacked > MAX_ARCHIVE_BYTES:
        raise AuditError(
            f"{location} unpacks to more than the limit for an archive, "
            f"{MAX_ARCHIVE_BYTES // 1024**3} GB; unpack it and audit the folder."
        )


def _inside(location: Location, name: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise AuditError(f"{location} holds {name!r}, which points outside it; pack it again.")
    return "/".join(parts)


def _zip(location: Location) -> Members:
    archive = zipfile.ZipFile(_buffered(location) if isinstance(location, Remote) else location)
    _refuse_huge(location, sum(member.file_size for member in archive.infolist()))

    def read(member: zipfile.ZipInfo, size: int) -> bytes:
        check_size(member.file_size)
        try:
            with archive.open(member) as file:
                return file.read(member.file_size if size < 0 else size)
        except Exception as error:  # Each compression method has errors of its own.
            raise OSError(f"damaged inside the zip: {wording.first_line(error)}") from None

    members: Members = {}
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise AuditError(f"{location} needs a password; unpack it and audit the folder.")
        name = _member_name(member)
        members[_inside(location, name)] = None if name[-1:] in "/\\" else partial(read, member)
    return members


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without setting the flag that says so."""
    if member.flag_bits & 0x800:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _tar(location: Location, spool: Spool) -> Members:
    members: Members = {}
    links, unpacked = {}, 0
    least_in_place = LEAST_FETCHED * isinstance(location, Remote)
    with _buffered(location) as raw, tarfile.open(fileobj=raw) as archive:
        for member in archive:
            name, unpacked = _inside(location, member.name), unpacked + member.size
            _refuse_huge(location, unpacked)
            if member.isdir():
                members[name] = None
            elif member.islnk() or member.issym():
                base = posixpath.dirname(name) if member.issym() else ""
                links[name] = posixpath.normpath(posixpath.join(base, member.linkname))
            elif not member.isfile():
                continue
            elif member.size > MAX_FILE_BYTES or (
                archive.fileobj is raw and not member.sparse and member.size >= least_in_place
            ):
                members[name] = partial(_read_part, location, member.offset_data, member.size)
            elif content := archive.extractfile(member):
                members[name] = spool.keep(content.read())
        # Where a header is cut off, tarfile stops as if at the end.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
    return members | {name: members.get(target, _missing) for name, target in links.items()}


def _read_part(location: Location, start: int, length: int, size: int) -> bytes:
    check_size(length)
    with location.open("rb") as file:
        file.seek(start)
        return file.read(length if size < 0 else min(size, length))


def _missing(size: int) -> bytes:
    raise FileNotFoundError
