"""A page of thumbnails."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil

from PIL import Image, ImageOps

from urbangrid.imagery.files import CorruptImageError, decode
from urbangrid.imagery.manifest import Entry

MOST_IMAGES = 18
_COLUMNS, _SIDE, _BORDER = 6, 96, 3


def contact_sheet(entries: Sequence[Entry], read: Callable[[str], bytes]) -> Image.Image:
    """An even sample of the images. Those that the outdoor filter dropped are framed in red."""
    count = min(len(entries), MOST_IMAGES)
    step = _SIDE + 2 * _BORDER
    sheet = Image.new("RGB", (min(count, _COLUMNS) * step, ceil(count / _COLUMNS) * step), "white")
    for slot in range(count):
        entry = entries[slot * len(entries) // count]
        with suppress(CorruptImageError):
            thumbnail = ImageOps.fit(decode(read(entry.path)), (_SIDE, _SIDE))
            framed = ImageOps.expand(thumbnail, _BORDER, "red" if entry.outdoor is False else "white")
            sheet.paste(framed, (slot % _COLUMNS * step, slot // _COLUMNS * step))
    return sheet
