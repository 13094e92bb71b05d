"""Each study's record of predictions. It only grows: a prediction stands as first made, and gains its outcome."""

from datetime import UTC, datetime, timedelta

import polars as pl

from tapelab.schemas.records import Outcomes, Predictions, Record
from tapelab.store.files import Store
from tapelab.store.state import Journal

EVENT = ["subject", "as_of"]
KEY = ["model", *EVENT]
LIVE_WITHIN = timedelta(days=1)


def read(store: Store, study: str) -> pl.DataFrame:
    parts = [store.load(entry.files["rows"]) for entry in Journal(store, f"records/{study}")]
    rows = pl.concat([Record.build([]), *parts]).with_columns(pl.col("outcome").drop_nulls().first().over(KEY))
    return rows.unique(KEY, keep="first", maintain_order=True).sort("as_of", "subject", "recorded_at")


def append(
    store: Store,
    study: str,
    predictions: pl.DataFrame,
    model: str,
    verdict: str,
    outcomes: pl.DataFrame | None = None,
    simulated: bool = False,
) -> pl.DataFrame:
    """Add the predictions that are new, and return the whole record.

    A prediction's own outcome settles this model's earlier row for it; `outcomes` settle every model's.
    """
    now = datetime.now(UTC)
    rows = Record.build(
        Predictions.validate(predictions).with_columns(
            model=pl.lit(model),
            model_verdict=pl.lit(verdict),
            live=pl.col("as_of") >= now - LIVE_WITHIN,
            simulated=pl.lit(simulated),
            recorded_at=pl.lit(now),
        )
    )
    past = read(store, study)
    unseen = rows.join(past, on=KEY, how="anti", maintain_order="left")
    still_open = pl.concat([past, unseen]).filter(pl.col("outcome").is_null()).drop("outcome")
    news = [unseen, still_open.join(rows.select(*KEY, "outcome").drop_nulls(), on=KEY)]
    if outcomes is not None:
        news.append(still_open.join(Outcomes.validate(outcomes), on=EVENT))
    added = pl.concat(map(Record.build, news))
    if added.is_empty():
        return past
    Journal(store, f"records/{study}").add(files={"rows": store.put_table("cache/records", added)})
    return read(store, study)
