import pytest

from sources.registry import PROVIDERS
from tests.support.files import write_raster
from tests.support.manual import blocks, commands
from tests.support.projects import measure, urbangrid

MONACO = {
    "monaco.geojson": "boundaries/monaco.geojson",
    "monaco-2020.osm.pbf": "osm/monaco_2020-07-19.osm.pbf",
    "mco_ppp_2020.tif": "population/mco_ppp_2020.tif",
}


def test_a_first_city_from_its_own_files(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in MONACO.items():
        (tmp_path / name).symlink_to(reference / "data" / source)
    (tmp_path / "monaco.yaml").write_text(blocks("docs/first-city.md", "yaml")[0])
    offline = [words for words in commands("docs/first-city.md") if "monaco" in words[-1]]
    replies = [urbangrid(*words) for words in offline]
    assert [(reply.code, reply.errors) for reply in replies] == [(0, [])] * 5
    assert "offline" in replies[3].out
    assert (tmp_path / "monaco/report/index.html").exists()


def test_the_example_provider_fills_a_column(server, tmp_path, monkeypatch):
    example = {}
    for block in blocks("docs/extending.md", "python"):
        exec(block, example)
    assert example["TREE_COVER"].stat == "mean"
    monkeypatch.setitem(PROVIDERS["no2"], "canopy", example["Canopy"]())
    server.stand_in_for("canopy")
    server.route(
        "/canopy/cover_2020.tif", tmp_path / write_raster(tmp_path / "a.tif", [[10, 30]] * 2, size=500)
    )

    def no2(year):
        return measure(tmp_path, ["no2_ugm3"], year=year, offline=False, no2="canopy")

    values, records = no2(2020)
    assert values["no2_ugm3"].tolist() == [pytest.approx(20)]
    assert records.loc["no2_ugm3", "series"] == "Canopy cover v1"
    assert no2(2014)[1].loc["no2_ugm3", "status"] == "not_covered"
