"""From a record of format 1, which a study's markets shared, to a record for each market.

The old entries stay where they are. Their rows had no day, series or baselines, their `probability` was that of a
rise or of a rebound, and some were of days that their model had been trained on.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

import polars as pl

from tapelab.markets.landmarks import Landmarks
from tapelab.markets.names import LONGEST, UNNAMED
from tapelab.record.history import DERIVED, Change, Standard
from tapelab.record.journals import journal_of
from tapelab.schemas.records import Recorded
from tapelab.store.files import Store
from tapelab.store.models import Model, Models, markets_with_models
from tapelab.store.refs import Ref
from tapelab.store.state import Journal

KEY = ["model", "subject", "as_of"]
CONTRACT = re.compile(r"(\w+?) ?[FGHJKMNQUVXZ]\d\d?(\d\d)? (peak|trough) at ")
FIRST_CANDLE = re.compile(r"prices from (\S+) at (\S+)")  # chain's subject
CME = {"exchange_timezone": "America/Chicago", "session_start": "17:00:00"}


def migrate(store: Store, study: str) -> None:
    """It runs once. If it is stopped, the next use repeats it, which changes no row."""
    old, done = Journal(store, f"records/{study}"), Journal(store, f"migrations/records-{study}")
    if list(done) or not any(path.endswith((".entry", ".parquet")) for path in store.listing(old.folder, sized=False)):
        return
    with store.turn_at(done.folder):
        if not list(done):
            guessed = _Migration(store, study, [entry.files["rows"] for entry in old]).run()
            done.add({"at": datetime.now(UTC).isoformat(), "guessed": guessed})


def guessed_markets(store: Store, study: str, model: str) -> list[tuple[str, bool]]:
    """Where the old rows of a model went that the store did not hold, and of whose market it knew nothing."""
    done = Journal(store, f"migrations/records-{study}")
    return [tuple(place) for entry in done for place in entry.facts["guessed"].get(model, [])]


class _Migration:
    def __init__(self, store: Store, study: str, parts: list[Ref]) -> None:
        self.store, self.study, self.parts = store, study, parts
        saved = [Models(store, study, market) for market in markets_with_models(store, study)]
        self.models: dict[str, Model] = {model.name: model for market in saved for model in market.all}
        self.cards = {name: self._card(model) for name, model in self.models.items()}
        self.in_use = next((market.in_use.name for market in saved if market.in_use), None)
        self._load = lru_cache(maxsize=2)(self._with_days)

    def run(self) -> dict[str, list[tuple[str, bool]]]:
        """Give the markets that had to be guessed, by model."""
        parts_of: dict[date, list[Ref]] = defaultdict(list)
        # chain told assets apart by their subject. The one in use, or else the last, is the unnamed market.
        asset = None
        for part in self.parts:
            rows = self._load(part)
            for day in rows["day"].unique():
                parts_of[day].append(part)
            asset = next(iter(rows.filter(pl.col("model") == (self.in_use or pl.col("model")))["subject"]), asset)
        files: dict[tuple[str, bool, str], dict[str, Ref]] = defaultdict(dict)
        for day in sorted(parts_of):
            for (market, simulated, model), rows in self._rows_of(day, parts_of[day], asset):
                folder = journal_of(self.store, self.study, market, simulated).folder
                files[market, simulated, model][f"rows/{day}"] = self.store.put_table(folder, rows)
        guessed = defaultdict(list)
        for (market, simulated, model), refs in files.items():
            if model not in self.models:
                guessed[model].append((market, simulated))
            first_candle = FIRST_CANDLE.fullmatch((asset if market == UNNAMED else market) or "")
            landmarks = Landmarks(prices={first_candle[1]: first_candle[2]}) if first_candle else None
            standards = {model: self._standard(model)} if model in self.models else {}
            change = Change(
                event="migrated", at=datetime.now(UTC), model=model, standards=standards, landmarks=landmarks
            )
            journal_of(self.store, self.study, market, simulated).add(change.model_dump(mode="json"), refs)
        return guessed

    def _rows_of(self, day: date, parts: list[Ref], asset: str | None) -> Iterator[tuple[tuple, pl.DataFrame]]:
        """A prediction stood as first made, and gained the first outcome that came for it."""
        rows = pl.concat(self._load(part).filter(day=day) for part in parts)
        rows = rows.with_columns(pl.col("outcome").drop_nulls().first().over(KEY)).unique(
            KEY, keep="first", maintain_order=True
        )
        probability, symbol = pl.col("probability"), pl.col("subject").str.replace(r" window \d+$", "")
        rows = rows.with_columns(series=symbol if self.study == "bellwether" else pl.lit(""))
        if self.study != "chain":
            reverse = pl.col("prediction").is_in(["down", "crossing"])
            rows = rows.with_columns(probability=pl.when(reverse).then(1 - probability).otherwise(probability))
        markets = [
            self._market(model, subject, asset) for model, subject in rows.select("model", "subject").iter_rows()
        ]
        rows = rows.select(name for name in Recorded.dtypes() if name not in DERIVED).with_columns(
            market=pl.Series(markets)
        )
        for key, part in rows.group_by("market", "simulated", "model", maintain_order=True):
            yield key, part.drop("market")

    def _market(self, model: str, subject: str, asset: str | None) -> str:
        if self.study == "bellwether":
            return "us-equities"
        if self.study == "chain":
            return UNNAMED if asset in (None, subject) else subject[:LONGEST]
        product = contract[1].upper() if (contract := CONTRACT.match(subject)) else None
        if model not in self.models:
            return product or UNNAMED
        another = any(other.summary.market == product for other in self.models.values())
        return product if product and another else self.models[model].summary.market

    def _with_days(self, part: Ref) -> pl.DataFrame:
        rows: pl.DataFrame = self.store.load(part)
        return pl.concat(
            one.with_columns(day=self._day(str(model))) for (model,), one in rows.group_by("model", maintain_order=True)
        )

    def _day(self, model: str) -> pl.Expr:
        as_of = pl.col("as_of")
        if self.study != "extrema":
            local = (
                as_of.dt.convert_time_zone("America/New_York") if self.study == "bellwether" else as_of - timedelta(1)
            )
            return local.dt.date()
        hours = self.cards.get(model, {}).get("instrument", CME)
        opens = datetime.combine(date.min, time.fromisoformat(hours["session_start"])) - datetime.min
        local = as_of.dt.convert_time_zone(hours["exchange_timezone"]).dt.replace_time_zone(None)
        return (local + -opens % timedelta(1)).dt.date()

    def _card(self, model: Model) -> Mapping:
        return json.loads(self.store.read(model.files["model.json" if self.study == "extrema" else "card.json"]))

    def _standard(self, model: str) -> Standard:
        card = self.cards[model]
        seen_until = card.get("trained_through") or card.get("data_end") or card["baselines"]["fitted_until"]
        return Standard(seen_until=seen_until, tested_until=self.models[model].summary.data_end)
