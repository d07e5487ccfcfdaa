"""The thumbnails of one page."""

from base64 import b64encode

from auditor.exhibits import Gallery, Tile
from auditor.results import Finding, Results


class Pictures:
    def __init__(self, results: Results) -> None:
        self._thumbnails = results.thumbnails
        self._paths = results.samples["path"].tolist()
        self._ids: dict[bytes, str] = {}

    def path(self, tile: Tile) -> str:
        return "" if isinstance(tile.image, bytes) else self._paths[tile.image]

    def attributes(self, tile: Tile) -> dict[str, str]:
        """Those of its <img>. Only the first use holds the bytes; the page's script shares them."""
        jpeg = self._jpeg(tile)
        if not jpeg:
            return {}
        if jpeg in self._ids:
            return {"data-same-as": self._ids[jpeg]}
        self._ids[jpeg] = f"picture-{len(self._ids)}"
        return {"id": self._ids[jpeg], "src": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"}

    def preview(self, finding: Finding, most: int = 3) -> list[Tile]:
        """A glimpse of the evidence: one strip, unless the strips are single images."""
        galleries = [exhibit for exhibit in finding.exhibits if isinstance(exhibit, Gallery)]
        strips = [strip.tiles for gallery in galleries for strip in gallery.strips]
        if strips and len(strips[0]) > 1:
            strips = strips[:1]
        return [tile for tiles in strips for tile in tiles if self._jpeg(tile)][:most]

    def _jpeg(self, tile: Tile) -> bytes | None:
        return tile.image if isinstance(tile.image, bytes) else self._thumbnails.get(tile.image)
