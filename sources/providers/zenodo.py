"""Files on Zenodo, which allows a guest 2,000 requests an hour."""

from sources.download import Client, Remote, Service
from urbangrid.config import Project

ZENODO = Service("zenodo", "https://zenodo.org", interval=1.8, connections=2)


def zenodo_file(project: Project, record: int, name: str) -> Remote:
    return Client(project, ZENODO).get(f"api/records/{record}/files/{name}/content", filename=name)
