"""The report, opened from disk in headless Chromium."""

import numpy as np
import pytest

from tests.support.files import box, write_raster
from tests.support.outputs import HOSTILE, hostile_zones, row_of_cells
from tests.support.projects import publish, urbangrid, write_project
from tests.support.report import choose, click_map, legend, opened_report
from urbangrid.report import page as report_page


def report(config, *flags):
    output = publish(config)
    reply = urbangrid("report", config, *flags)
    assert reply.code == 0, reply.err
    return output, reply


def test_a_city_past_the_map_s_limit_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MAX_CELLS", 2)
    output, reply = report(row_of_cells(tmp_path, years=[2020]))
    assert "town is not on the map: its 3 cells are past" in reply.err
    assert reply.out.splitlines()[-1] == f"Report: {output}/report/index.html"


def test_a_basemap_must_be_a_tile_url(tmp_path):
    reply = urbangrid("report", "--output", tmp_path, "--basemap", "javascript:alert(1)")
    assert (reply.code, "{z}/{x}/{y}" in reply.err) == (2, True)


@pytest.mark.slow
def test_missing_differs_from_zero_and_years_compare(tmp_path):
    config = row_of_cells(tmp_path)
    write_raster(tmp_path / "no2.tif", [[0, 12, -1]], size=1000, nodata=-1)
    with opened_report(report(config)[0]) as page:
        choose(page, indicator="no2_ugm3")
        assert "µg/m³" in page.inner_text("#legend")
        assert legend(page) == {"12 or more": 1, "0": 1, "no value": 1}
        assert [click_map(page, x).locator(".headline").inner_text() for x in (0.2, 0.8)] == [
            "0 µg/m³",
            "no value",
        ]
        choose(page, indicator="population", since="2020")
        assert sum(count for label, count in legend(page).items() if label.startswith("up")) == 3
        assert "people_2021.tif" in page.inner_text("#cell")
        assert page.locator("#cell svg circle").count() == 2


@pytest.mark.slow
def test_names_and_credits_stay_text(tmp_path):
    with opened_report(report(hostile_zones(tmp_path))[0]) as page:
        assert [click_map(page, x).locator("h2").inner_text() for x in (0.3, 0.7)] == HOSTILE
        assert "<img src=x" in page.inner_text(".leaflet-control-attribution")
        page.click("#to-sources")
        page.get_by_text("<img src=x").last.wait_for()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("city", "sources", "shown"),
    [
        (
            "las_palmas_municipality",
            {"population": "population/esp_ppp_2020_1km_Aggregated_UNadj.tif"},
            "Population",
        ),
        ("liechtenstein", {"osm": "osm/liechtenstein_2013-08-03.osm.pbf"}, "Road length"),
    ],
)
def test_real_cities(reference, tmp_path, city, sources, shown):
    place = {
        "boundary": str(reference / f"data/boundaries/{city}.geojson"),
        "sources": {source: str(reference / "data" / path) for source, path in sources.items()},
    }
    config = write_project(tmp_path, indicators=["population", "road_length_km"], cities={city: place})
    with opened_report(report(config)[0]) as page:
        assert page.inner_text("#legend h3") == f"{shown}, 2020"
        assert "32" in click_map(page, 0.48).locator("h2").inner_text()
        page.screenshot(path=tmp_path / "map.png")
        page.click("#to-coverage")
        page.locator(".matrices .waiting").first.hover()
        assert "offline" in page.inner_text("#reason")


@pytest.mark.slow
def test_fifty_thousand_cells_are_one_canvas(tmp_path):
    people = write_raster(tmp_path / "people.tif", np.random.default_rng(0).uniform(0, 9, (200, 250)))
    city = {"boundary": box(25_000, 20_000), "sources": {"population": people}, "synthetic": True}
    config = write_project(tmp_path, grid={"cell_size": 100}, indicators=["population"], cities={"a": city})
    with opened_report(report(config)[0]) as page:
        assert sum(legend(page).values()) >= 49_000
        assert "synthetic" in page.inner_text("#legend h3")
        assert page.locator("#map *").count() < 100
        assert click_map(page, 0.5).locator("h2").inner_text().startswith("32633-100-")
