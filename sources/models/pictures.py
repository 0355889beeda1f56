"""Pictures as endpoints take them: upright, RGB and no larger than asked."""

import base64
import io

from PIL import ExifTags

from urbangrid.chat import Picture


def data_url(picture: Picture, longest_side: int | None) -> str:
    """A PNG or JPEG that needs no change goes byte for byte."""
    image, data = picture.open(), picture.data
    kind = "jpeg" if image.format == "JPEG" else "png"
    too_large = longest_side and max(image.size) > longest_side
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if too_large or turned or image.format not in ("JPEG", "PNG"):
        buffer = io.BytesIO()
        picture.fitted(longest_side).save(buffer, kind, quality=90)
        data = buffer.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
