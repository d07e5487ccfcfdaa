"""The thumbnails of one page."""

from base64 import b64encode
from collections.abc import Iterable, Iterator

from auditor.exhibits import Gallery, Matrix, Tile
from auditor.report.html.matrix import matrix_grid
from auditor.report.html.place import Served
from auditor.results import Finding, Results

MOST_BYTES = 7_500_000  # Of JPEG. Base64 adds a third, which keeps the page under 15 MB.


class Pictures:
    def __init__(self, results: Results, served: Served | None, reviewed: Iterable[int]) -> None:
        self._served, self.withheld = served, results.run.no_images and not served
        self.shown_rows: list[int] = []
        self._thumbnails = {} if self.withheld else results.thumbnails
        self._paths = results.samples["path"].tolist()
        self._ids: dict[bytes, str] = {}
        self._reserved: set[int] = set()
        self._room = MOST_BYTES
        for row in reviewed:  # The review and the evidence come before the map.
            self.reserve(row)
        for tile in _tiles(results):
            if isinstance(tile.image, bytes):
                self._room -= len(tile.image)
            else:
                self.shown_rows.append(int(tile.image))
                self.reserve(tile.image)

    def reserve(self, row: int) -> bool:
        """Finds room in the page for this row's picture, if it has one."""
        if self._served:
            return True
        size = len(self._thumbnails.get(row, b""))
        if row not in self._reserved and 0 < size <= self._room:
            self._room -= size
            self._reserved.add(row)
        return row in self._reserved

    def source(self, row: int) -> str:
        """For scripts: the id of the <img> that holds the picture already, or else a data URL."""
        jpeg = self._jpeg(Tile(row))
        return self._ids.get(jpeg) or _url(jpeg) if jpeg else ""

    def row(self, tile: Tile) -> int | None:
        return None if isinstance(tile.image, bytes) else int(tile.image)

    def path(self, tile: Tile) -> str:
        return "" if isinstance(tile.image, bytes) else self._paths[tile.image]

    def attributes(self, tile: Tile) -> dict[str, str]:
        """Those of its <img>. Only the first use holds the bytes; the page's script shares them."""
        if self._served and not isinstance(tile.image, bytes):
            return {"src": f"thumbnail/{tile.image}?token={self._served.token}"}
        jpeg = self._jpeg(tile)
        if not jpeg:
            return {}
        if jpeg in self._ids:
            return {"data-same-as": self._ids[jpeg]}
        self._ids[jpeg] = f"picture-{len(self._ids)}"
        return {"id": self._ids[jpeg], "src": _url(jpeg)}

    def preview(self, finding: Finding, most: int = 3) -> list[Tile]:
        """A glimpse of the evidence: one strip, unless the strips are single images."""
        galleries = [exhibit for exhibit in finding.exhibits if isinstance(exhibit, Gallery)]
        strips = [strip.tiles for gallery in galleries for strip in gallery.strips]
        if strips and len(strips[0]) > 1:
            strips = strips[:1]
        return [tile for tiles in strips for tile in tiles if self._served or self._jpeg(tile)][
            :most
        ]

    def _jpeg(self, tile: Tile) -> bytes | None:
        if isinstance(tile.image, bytes):
            return None if self.withheld else tile.image
        return self._thumbnails[tile.image] if tile.image in self._reserved else None


def _url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"


def _tiles(results: Results) -> Iterator[Tile]:
    exhibits = [exhibit for _, finding in results.ranked_findings() for exhibit in finding.exhibits]
    exhibits += [exhibit for check in results.checks for exhibit in check.exhibits]
    for exhibit in exhibits:
        if isinstance(exhibit, Gallery):
            yield from (tile for strip in exhibit.strips for tile in strip.tiles)
        elif isinstance(exhibit, Matrix):
            strips = matrix_grid(exhibit).examples.values()
            yield from (tile for strip in strips for tile in strip.tiles)
