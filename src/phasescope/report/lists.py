"""Long tables of examples, which lists.js shows a page at a time and searches."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phasescope.report.page import fitted, packed, size_of

THUMBNAIL_SIDE = 32
MOST_ITEMS, MOST_THUMBNAILS = 100_000, 2_500  # For all the lists of a page together.


class Item(NamedTuple):
    """One example, with a text for each of its list's labels or None, and one for each value."""

    name: str
    notes: Sequence[str | None]
    values: Sequence[str]


@dataclass(frozen=True, eq=False)
class Listing:
    """Examples in order, the most telling first.

    Attributes:
        subject: What they are, such as "Query".
        labels: The words before each of an item's notes.
        heads: The title of each column of values.
        items: The examples.
        thumbnails: The pictures of the first so many.
    """

    subject: str
    labels: Sequence[str]
    heads: Sequence[str]
    items: Sequence[Item]
    thumbnails: Sequence[NDArray[np.uint8]] = ()


def pack_lists(listings: Sequence[Listing], room: int) -> dict[str, Any]:
    """All that lists.js needs, in about `room` bytes. Each text is stored once."""
    places = dict[str, int]()

    def place_of(text: str | None) -> int:
        return -1 if text is None else places.setdefault(text, len(places))

    lists: list[dict[str, Any]] = []
    for listing in listings:
        items, sheet = listing.items[: MOST_ITEMS // len(listings)], None
        if pictures := listing.thumbnails[: max(MOST_THUMBNAILS // len(listings), 1)]:
            sheet = thumbnail_sheet(pictures, THUMBNAIL_SIDE) | {"count": len(pictures)}
        cells = [[*map(place_of, (one.name, *one.notes, *one.values))] for one in items]
        total = len(listing.items)
        lists.append({"labels": listing.labels, "items": cells, "total": total, "sheet": sheet})
    texts = fitted(list(places), room - size_of(lists))
    cut = [place for whole, place in places.items() if texts[place] != whole]
    for one in lists:
        one["cut"] = bool(cut) and bool(np.isin(one["items"], cut).any())
    return {"tables": lists, "texts": texts}


def thumbnail_sheet(thumbnails: Sequence[NDArray[np.uint8]], side: int) -> dict[str, Any]:
    """The thumbnails in a square grid, as one JPEG."""
    from PIL import Image

    columns = ceil(sqrt(len(thumbnails)))
    sheet = Image.new("RGB", (columns * side, columns * side))
    for place, pixels in enumerate(thumbnails):
        row, column = divmod(place, columns)
        sheet.paste(Image.fromarray(pixels).resize((side, side)), (column * side, row * side))
    file = io.BytesIO()
    sheet.save(file, "JPEG", quality=80)
    return {"jpeg": packed(np.frombuffer(file.getvalue(), np.uint8), "u1"), "columns": columns}
