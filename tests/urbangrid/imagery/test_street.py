import numpy as np
import pytest
from PIL import Image

from urbangrid.imagery.files import decode
from urbangrid.imagery.perception import parse_score
from urbangrid.imagery.street import Photo, cut_views, perspective


def test_views_look_along_the_compass_whichever_way_the_camera_faced():
    panorama = Image.new("RGB", (720, 360))
    panorama.paste("white", (340, 160, 380, 200))
    views = cut_views(Photo(id="p", lon=0, lat=0, heading=90), panorama, 4, 640)
    assert [view.id for view in views] == ["p#0", "p#90", "p#180", "p#270"]
    assert [decode(view.jpeg).getpixel((120, 120))[0] > 128 for view in views] == [False, True, False, False]


def test_a_view_is_rectilinear_across_the_seam():
    panorama = Image.new("RGB", (1440, 720))
    panorama.paste("white", (0, 0, 120, 720))  # from 180° to 210°
    row = np.asarray(perspective(panorama, 180, 200))[20, :, 0]
    assert np.flatnonzero(row > 128)[[0, -1]].tolist() == [100, int(100 + 100 * np.tan(np.radians(30)))]


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("7.", 7),
        ("6,5 out of 10", 6.5),
        ("10/10", 10),
        ("From 0 to 10: 3", 3),
        ("25", None),
        ("-5", None),
        ("Yes", None),
    ],
)
def test_a_score_is_never_guessed(reply, score):
    assert parse_score(reply) == score
