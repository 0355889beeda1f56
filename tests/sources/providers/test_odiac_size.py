"""A month of ODIAC at its real size. Its values are synthetic."""

import gzip
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin

from tests.support.projects import indicators, write_project

# Not ru_maxrss, which starts at the peak of the parent, and that may have held models.
CHILD = """
import sys
from tests.support.projects import publish

publish(sys.argv[1])
print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024)
"""


@pytest.mark.slow
def test_38_cities_fetch_a_month_once_and_never_hold_or_keep_it_unpacked(server, tmp_path):
    month, packed = tmp_path / "month.tif", tmp_path / "month.tif.gz"
    shape = {"width": 43_200, "height": 21_600, "count": 1, "dtype": "float32", "crs": 4326}
    with rasterio.open(month, "w", transform=from_origin(-180, 90, 1 / 120, 1 / 120), **shape) as dataset:
        dataset.write(np.full((1, 120, 4800), 3, "float32"), window=((4680, 4800), (21_600, 26_400)))
    with month.open("rb") as source, gzip.open(packed, "wb", 1) as target:
        shutil.copyfileobj(source, target, 2**22)
    unpacked = month.stat().st_size
    month.unlink()
    server.route("/odiac/*.tif.gz", packed)
    cities = {f"city-{lon}": {"boundary": [lon + 0.4, 50.4, lon + 0.45, 50.45]} for lon in range(38)}
    config = write_project(tmp_path, offline=False, cache="cache", cities=cities, indicators=["co2_tc_month"])

    peak = int(
        subprocess.run([sys.executable, "-c", CHILD, config], stdout=subprocess.PIPE, check=True).stdout
    )

    kept = sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*"))
    print(f"unpacked {unpacked / 1e6:,.0f} MB, peak memory {peak / 1e6:,.0f} MB, kept {kept / 1e6:,.1f} MB")
    assert indicators(tmp_path / "out")["co2_tc_month"].to_numpy() == pytest.approx(3)
    assert len(server.calls_to("*.tif.gz")) == 1
    assert peak < unpacked / 4
    assert kept < unpacked / 20
