import os
import tempfile
from pathlib import Path

import pytest

# Before Prefect is imported: none of the user's profiles, servers or results, and no look-ups beyond loopback.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
_prefect_home = tempfile.TemporaryDirectory(prefix="tapelab-tests-", ignore_cleanup_errors=True)
os.environ |= {
    "PREFECT_HOME": _prefect_home.name,
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "TAPELAB_HOME": str(Path(_prefect_home.name, "store")),
}


@pytest.fixture(autouse=True)
def store_home(tmp_path_factory, monkeypatch):
    """Each test has a store of its own. Fixtures of a wider scope share another."""
    home = tmp_path_factory.mktemp("store")
    monkeypatch.setenv("TAPELAB_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("TAPELAB_REAL_DATA"):
        pytest.skip("TAPELAB_REAL_DATA does not name the folder of real market data")
    return Path(os.environ["TAPELAB_REAL_DATA"]).resolve(strict=True)
