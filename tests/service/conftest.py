import secrets

import pytest
from support.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service") / "service.db") as running_server:
        yield running_server


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def bandit_url(client):
    """The relative URL of a new bandit with the arms a and b."""
    url = f"/bandits/b{secrets.token_hex(4)}"
    client.put(url, json={"arms": ["a", "b"]}).raise_for_status()
    yield url
    client.delete(url)
