"""Each study's record of predictions. It only grows: a prediction stands as first made, and gains its outcome."""

import time
import uuid
from datetime import UTC, datetime, timedelta

import polars as pl
from pydantic import BaseModel, TypeAdapter

from tapelab.errors import InputError
from tapelab.schemas.records import Predictions, Record
from tapelab.store.files import Store
from tapelab.store.refs import Ref

FORMAT = 1
KEY = ["model", "subject", "as_of"]
LIVE_WITHIN = timedelta(days=1)


class Entry(BaseModel):
    format: int
    rows: Ref


_ENTRY = TypeAdapter(Entry)


def read(store: Store, study: str) -> pl.DataFrame:
    parts = [Record.build([])]
    for name in store.names(f"state/records/{study}", "*.json"):
        if entry := store.committed(name, _ENTRY):
            if entry.format > FORMAT:
                raise InputError(f"{store.root}/{name} was written by a newer tapelab; upgrade to read it")
            parts.append(store.load(entry.rows))
    with_outcomes = pl.concat(parts).with_columns(pl.col("outcome").drop_nulls().first().over(KEY))
    return with_outcomes.unique(KEY, keep="first", maintain_order=True).sort("as_of", "subject", "recorded_at")


def append(store: Store, study: str, predictions: pl.DataFrame, model: str, model_verdict: str) -> pl.DataFrame:
    """Add the predictions and outcomes that are new, and return the whole record."""
    now = datetime.now(UTC)
    rows = Record.build(
        Predictions.validate(predictions).with_columns(
            model=pl.lit(model),
            model_verdict=pl.lit(model_verdict),
            live=pl.col("as_of") >= now - LIVE_WITHIN,
            recorded_at=pl.lit(now),
        )
    )
    past = read(store, study)
    unseen = rows.join(past, on=KEY, how="anti", maintain_order="left")
    settled = rows.drop_nulls("outcome").join(past.filter(pl.col("outcome").is_null()), on=KEY, how="semi")
    news = pl.concat([unseen, settled])
    if news.is_empty():
        return past
    folder = f"state/records/{study}"
    entry = Entry(format=FORMAT, rows=store.put_table(folder, news))
    store.commit(f"{folder}/{time.time_ns()}-{uuid.uuid4().hex}.json", _ENTRY, entry)
    return read(store, study)
