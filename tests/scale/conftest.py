import pytest
from distributed import Client, LocalCluster

from benchmarks.rating_sets import synthetic
from rankfill.backends import exchange, spread


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback."""
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": scheduler, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.fixture(scope="session")
def ratings():
    """Training and test sets, with many ratings of each item."""
    return synthetic(3000, 60, 44_000, 0, tastes=3).split(0)


@pytest.fixture
def relayed(monkeypatch):
    """Treat small data as millions of entries are treated."""
    monkeypatch.setattr(exchange, "RELAYED", {1: 1.0})
    monkeypatch.setattr(spread, "_BLOCK_ENTRIES", 6000)


@pytest.fixture(params=["stored", "relayed"])
def either_way(request):
    if request.param == "relayed":
        request.getfixturevalue("relayed")
