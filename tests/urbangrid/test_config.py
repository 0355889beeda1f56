import pytest

from urbangrid.config import load_project
from urbangrid.errors import InputError

CLEAN = (
    "years: 2018-2020\ncities:\n  monaco: {boundary: [7.4, 43.7, 7.5, 43.8], sources: {osm: data/m.pbf}}\n"
)


def load(tmp_path, content):
    (tmp_path / "p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_project(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("years", "Years").replace("monaco", "Monaco").replace("osm", "OSM"),
        *(
            CLEAN.replace("2018-2020", years)
            for years in ("2018 \u2013 2020", "2020, 2018, 2019", "[2018, 2019-2020]")
        ),
        CLEAN.replace("[7.4, 43.7, 7.5, 43.8]", "'7.4, 43.7, 7.5, 43.8'"),
        CLEAN + "sources:\nrasters:\n",
    ],
)
def test_spellings_give_the_same_project(tmp_path, content):
    assert load(tmp_path, content).model_dump() == load(tmp_path, CLEAN).model_dump()


def test_paths_are_relative_to_the_file(tmp_path):
    project = load(tmp_path, CLEAN)
    assert project.output_url == str(tmp_path / "out")
    assert project.resolve("data\\m.pbf") == tmp_path / "data" / "m.pbf"


def test_a_city_overrides_sources_key_by_key(tmp_path):
    project = load(tmp_path, CLEAN + "sources: {osm: all.pbf, population: {2018-2019: 'p{year}.tif'}}")
    assert project.spec("osm", "monaco").paths(2020) == ["data/m.pbf"]
    assert [project.spec("population", "monaco").paths(year) for year in (2019, 2020)] == [["p2019.tif"], []]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "gird: {}", "unknown key 'gird'; did you mean 'grid'"),
        (CLEAN.replace("osm", "popluation"), "cities.monaco.sources: unknown key 'popluation'.*'population'"),
        (CLEAN + "sources: {ndvi: {path: n.tif, scael: 2}}", "sources.ndvi: unknown key 'scael'.*'scale'"),
        (CLEAN + "indicators: [road_length]", "did you mean 'road_length_km'"),
        *(
            (CLEAN.replace("monaco", f"'{name}'"), "is not a valid name")
            for name in ("../x", "a|b", "Washington, DC")
        ),
        (CLEAN + "  monaco: {place: Monaco}", "line 4: .*'monaco' is given twice"),
        (CLEAN + "  nice: {}", "cities.nice: give 'place' or 'boundary'"),
        (CLEAN.replace("2018-2020", "2020-2018"), "must run forwards"),
        (CLEAN.replace(", 43.8", ""), "four numbers"),
        (CLEAN + "grid: {cell_size: 0}", "grid.cell_size: .*greater than or equal to 1"),
        (CLEAN + "grid: {cell_size: 100, h3: 8}", "only one of"),
        (CLEAN + "rasters: {population: trees.tif}", "taken by a built-in"),
        ("cities: {}", "years: this key is required"),
        ("years: [2020", "not valid YAML"),
        (CLEAN.replace("  monaco", "\tmonaco"), "line 3: .*it has a tab"),
        (CLEAN.replace("years: ", "years:\xa0"), "line 1: .*it has a no-break space"),
        ("", "expected a mapping"),
        (b"\x89PNG\x00\xff", "is not YAML text"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)
