import pytest

from sources.download import Client, Service
from urbangrid.config import parse_project


@pytest.fixture
def connect(server, tmp_path):
    def client(service=None, **content):
        project = parse_project({"years": 2020} | content, tmp_path)
        return Client(project, service or Service("test", server.url))

    return client


@pytest.fixture
def client(connect):
    return connect()
