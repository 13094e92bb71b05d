"""The options that settle what a file leaves open."""

import io
from functools import cache
from typing import Literal, get_args
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator

from tapelab.readers.symbols import spelt

KindName = Literal["trades", "quotes", "master", "ticks", "orders", "transactions", "prices", "social"]
OrderAction = Literal["add", "modify", "cancel", "delete", "execute", "trade", "fill", "clear", "ignore"]

# What a column can stand for in each kind of input. Of names joined by `|`, one is enough.
REQUIRED: dict[str, str] = {
    "trades": "time symbol price size",
    "quotes": "time symbol bid bid_size ask ask_size",
    "master": "symbol security_type",
    "ticks": "time price size",
    "orders": "time order action side price size",
    "transactions": "sender receiver time|block",
    "prices": "date close",
    "social": "date tweets|google_trends",
}
OPTIONAL: dict[str, str] = {
    "trades": "date suffix venue sequence id conditions correction",
    "quotes": "date suffix sequence venue conditions cancel",
    "master": "suffix test round_lot",
    "ticks": "date contract sequence id side bid bid_size ask ask_size",
    "orders": "date contract sequence",
    "transactions": "hash log_index token",
    "prices": "time symbol open high low volume",
    "social": "",
}

_zones = cache(available_timezones)  # it opens every zone's file


def roles(kind: str) -> list[str]:
    return f"{REQUIRED.get(kind, '')} {OPTIONAL.get(kind, '')}".replace("|", " ").split()


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    timezone: str | None = Field(None, description="The time zone of times that name none, such as America/Chicago.")
    columns: dict[str, str] = Field(
        {},
        description="Which column holds what, for a table in no known layout: --columns.price 'Last Price'. "
        "The name `none` leaves an optional column unread.",
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read a date like 01/02/2024, where no date in the file settles it."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, where no number in the file settles what 1,234 or 1.234 means."
    )
    sides: dict[str, Literal["buy", "sell", "unknown"]] = Field(
        {}, description="Who the aggressor is for each value of a side column: --sides.ASK buy --sides.BID sell."
    )
    actions: dict[str, OrderAction] = Field(
        {}, description="What each value of an action column does to an order: --actions.0 add --actions.2 delete."
    )
    symbols: list[str] = Field(
        [], description="Read only these stocks, contracts, tickers of prices, or tokens (by address). Default: all."
    )
    encoding: str | None = Field(
        None, description="The encoding of text that is not UTF-8 or UTF-16, such as cp1252 or big5."
    )
    price_at: Literal["stamp", "day-end"] | None = Field(
        None,
        description="When a lone daily price held: at its stamp, so that 00:00 closes the day before, "
        "or at the end of the stamp's day.",
    )

    @field_validator("encoding")
    @classmethod
    def known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if name is None else name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding of text; use a name such as cp1252 or big5") from None
        return name

    @field_validator("timezone")
    @classmethod
    def known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in _zones():
            raise ValueError(f"{name!r} is not a time zone; use a name such as America/Chicago or UTC")
        return name

    @field_validator("columns")
    @classmethod
    def known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        known = {role for kind in get_args(KindName) for role in roles(kind)}
        columns = {role.lower().replace("-", "_"): name for role, name in columns.items()}
        if unknown := sorted(columns.keys() - known):
            raise ValueError(f"a column cannot stand for {unknown[0]!r}; use one of {', '.join(sorted(known))}")
        return columns

    @field_validator("symbols")
    @classmethod
    def one_symbol_each(cls, symbols: list[str]) -> list[str]:
        return sorted({spelt(symbol.strip()) for listed in symbols for symbol in listed.split(",")} - {""})

    def for_reading(self) -> "ReadOptions":
        """These options alone, without the parameters that a subclass adds."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})
