import pytest

import tapelab
from tests.record.inputs import QUICK_EXTREMA, futures_days, weekdays, write


@pytest.fixture(scope="session")
def es_model(tmp_path_factory):
    """A run folder, trained on the three days up to 2024-02-07, in files that name no contract."""
    folder = tmp_path_factory.mktemp("es")
    ticks = write(folder / "ticks.csv", *futures_days(weekdays(3), trades=6000).values())
    options = {"instrument": "ES", "crossing": False, "placebos": 39, "store": str(folder / "store")}
    return tapelab.run("extrema", ticks=ticks, out=folder / "run", **options, **QUICK_EXTREMA).folder
