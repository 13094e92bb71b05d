"""The options that settle what a file leaves open."""

from typing import Literal, get_args
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator

KindName = Literal["trades", "quotes", "master", "ticks", "transactions", "prices", "social"]

# What a column can stand for in each kind of input. Of names joined by `|`, one is enough.
REQUIRED: dict[str, str] = {
    "trades": "time symbol venue price size",
    "quotes": "time symbol bid bid_size ask ask_size",
    "master": "symbol security_type",
    "ticks": "time price size",
    "transactions": "sender receiver time|block",
    "prices": "date close",
    "social": "date tweets|google_trends",
}
OPTIONAL: dict[str, str] = {
    "trades": "date suffix sequence conditions correction",
    "quotes": "date suffix sequence venue conditions cancel",
    "master": "suffix test",
    "ticks": "date contract sequence side bid bid_size ask ask_size",
    "transactions": "hash log_index",
    "prices": "open high low volume",
    "social": "",
}


def roles(kind: str) -> list[str]:
    return f"{REQUIRED.get(kind, '')} {OPTIONAL.get(kind, '')}".replace("|", " ").split()


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    timezone: str | None = Field(None, description="The time zone of times that name none, such as America/Chicago.")
    columns: dict[str, str] = Field(
        {}, description="Which column holds what, for a table in no known layout: --columns.price 'Last Price'."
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
    symbols: list[str] = Field([], description="Read only these stocks or contracts. Default: all.")

    @field_validator("timezone")
    @classmethod
    def known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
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
        return sorted({symbol.strip().upper() for listed in symbols for symbol in listed.split(",")} - {""})

    def for_reading(self) -> "ReadOptions":
        """These options alone, without the parameters that a subclass adds."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})
