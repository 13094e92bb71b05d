"""A record's sums by day and model. The cache keeps them, so only the days that have changed are read."""

import io
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl

from tapelab.record.history import History
from tapelab.schemas.records import BASELINE, VOID
from tapelab.store.files import digest_of

LEAD = "lead_"  # starts the name of the column with the model's lead over a baseline
SUREST = 0.99  # as in the studies, log loss takes no forecast as surer
OUTCOMES = ["up", "down", "flat", "rebound", "crossing"]
COUNTS = ["predictions", "live", "settled", "right", "cases", *OUTCOMES]
KEYS = {"day": pl.Date, "model": pl.String, "place": pl.Int64, "basis": pl.String}
_CODE = Path(__file__).read_bytes()


def daily_sums(history: History, folder: str) -> pl.DataFrame:
    """A row for each day and model whose scoring stands. A `repeat` covers series that an earlier model did."""
    store, path = history.store, f"cache/records/{digest_of(folder.encode() + _CODE)}"
    wanted = pl.DataFrame(
        [
            (day, model, place, _basis(history, day))
            for day in sorted(history.days)
            for place, model in enumerate(history.models_of(day))
        ],
        KEYS,
        orient="row",
    )
    sealed = store.unseal(path)
    daily = (
        pl.read_parquet(sealed)
        if sealed
        else wanted.clear().with_columns(repeat=False, **dict.fromkeys(COUNTS, pl.lit(0, pl.Int64)))
    )
    daily = daily.join(wanted, on=list(KEYS), how="semi")
    if len(stale := wanted.join(daily, on=list(KEYS), how="anti")):
        batches = (rows.join(stale.drop("basis"), on=["day", "model"]) for rows in history.rows(stale["day"]))
        sums = pl.concat(map(_sums, batches), how="diagonal")
        # A day with no prediction has been scored all the same, and has earned nothing.
        fresh = stale.join(sums, on=["day", "model"], how="left").with_columns(pl.col(COUNTS).fill_null(0))
        fresh = fresh.with_columns(pl.col("repeat").fill_null(pl.col("place") > 0))
        nothing = pl.col(f"^({LEAD}.*|profit|open)$")
        fresh = fresh.with_columns(pl.when(predictions=0).then(nothing.fill_null(0)).otherwise(nothing))
        daily = pl.concat([daily, fresh], how="diagonal")
        daily.write_parquet(buffer := io.BytesIO())
        with suppress(OSError):  # the overview may have the store read-only
            store.seal(path, buffer.getvalue())
    return daily.sort("day", "place").drop("basis", "place")


def _basis(history: History, day: date) -> str:
    """All that a day's sums depend on."""
    changes = [change.rows.digest if change.rows else change.model for change in history.days[day]]
    return digest_of(repr([changes, [known.get(day) for known in history.outcomes.values()]]).encode())[:16]


def _sums(rows: pl.DataFrame) -> pl.DataFrame:
    """A lead is the model's profit less the baseline's, or else the baseline's log loss less the model's."""
    outcome, baselines = pl.col("outcome"), [name for name in rows.columns if name.startswith(BASELINE)]
    settled = outcome.is_not_null() & (outcome != VOID)
    counts = {"predictions": pl.len(), "live": pl.sum("live"), "settled": settled.sum()}
    counts |= {"right": (outcome == pl.col("prediction")).sum(), "cases": outcome.is_in(["up", "down"]).sum()}
    counts |= {name: (outcome == name).sum() for name in OUTCOMES}
    sums: dict[str, pl.Expr] = {name: count.cast(pl.Int64) for name, count in counts.items()}
    if "profit" in rows.columns:
        sums["profit"] = pl.when(pl.col(baselines[0]).is_not_null().any()).then(pl.sum("profit")).round(6)
        sums["open"] = pl.col("direction").filter(pl.col("exit").is_null()).sum().cast(pl.Int64)
        leads = {name: pl.col("profit").fill_null(0) - pl.col(name) for name in baselines}
    else:
        leads = {name: _log_loss(name) - _log_loss("rise") for name in baselines}
    for name, lead in leads.items():
        known = pl.col(name).is_not_null().all()  # the rows of version 0.1.0 have no baselines
        sums[LEAD + name.removeprefix(BASELINE)] = pl.when(known).then(lead.sum()).round(6)
    current = rows.filter(status="current").with_columns(repeat=pl.col("place") > pl.min("place").over("day", "series"))
    return current.group_by("day", "model").agg(pl.col("repeat").any(), **sums)


def _log_loss(column: str) -> pl.Expr:
    rise = pl.col(column).clip(1 - SUREST, SUREST)
    return -pl.when(outcome="up").then(rise).when(outcome="down").then(1 - rise).log()
