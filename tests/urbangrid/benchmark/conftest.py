import pytest

from tests.support.panels import Panels


@pytest.fixture
def panels(tmp_path):
    return Panels(tmp_path)
