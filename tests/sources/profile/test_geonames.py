import numpy as np
import pytest

from sources.profile.geonames import open_gazetteer
from tests.support.profiles import write_geonames
from urbangrid.config import parse_project
from urbangrid.errors import InputError

TOWNS = [('"Old" Town', 17.0, -22.5, "NA"), ("Hill", 17.0, -22.4, "NA"), ("Ōme", 139.2, 35.8, "JP")]


def test_addresses_come_from_four_files_fetched_once(server, tmp_path):
    server.stand_in_for("geonames")
    for file in write_geonames(tmp_path / "names", TOWNS).iterdir():
        server.route(f"/geonames/{file.name}", file)
    project = parse_project({"years": 2020}, tmp_path)
    open_gazetteer("geonames", project)
    gazetteer = open_gazetteer("geonames", project)
    assert len(server.calls) == 4
    assert gazetteer.describe(17.01, -22.5) == (
        '"Old" Town, West, Khomas, Namibia',
        '1.0 km west: "Old" Town; 11.1 km north: Hill',
    )
    assert gazetteer.describe(139.2, 35.9)[0] == "near Ōme, Japan"
    assert gazetteer.describe(0, 0) == (None, None)
    assert gazetteer.countries(np.array([[20.0, -20], [140, 36]])) == ["NAM", "JPN"]


def test_a_folder_with_another_kind_of_file_is_named(tmp_path):
    (write_geonames(tmp_path / "names", TOWNS) / "cities500.zip").write_text("name,lon,lat")
    with pytest.raises(InputError, match="names is not in GeoNames' format"):
        open_gazetteer("names", parse_project({"years": 2020}, tmp_path))
