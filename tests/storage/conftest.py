import pytest
from support.stores import create_store


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    return create_store(request.param, tmp_path)


@pytest.fixture
def short_lock_timeout(monkeypatch):
    monkeypatch.setattr("optimist.storage.store.LOCK_TIMEOUT_SECONDS", 0.1)
