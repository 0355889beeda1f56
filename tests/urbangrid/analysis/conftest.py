import pytest

from tests.support.outputs import row_of_cells
from tests.support.projects import publish


@pytest.fixture(scope="package")
def output(tmp_path_factory):
    return publish(row_of_cells(tmp_path_factory.mktemp("row")))
