"""The parameters that say which hours a market keeps and which money it trades in. This module is light to import."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

US_CALENDAR = "XNYS"


def calendar_code(name: str) -> str:
    """The code by which exchange_calendars knows a calendar, whatever its case or alias: `nasdaq` gives XNYS."""
    if name == US_CALENDAR:  # the usual case need not load pandas
        return name
    import exchange_calendars

    names = {known.upper(): known for known in exchange_calendars.get_calendar_names()}
    if name.strip().upper() not in names:
        codes = ", ".join(exchange_calendars.get_calendar_names(include_aliases=False))
        raise ValueError(f"{name!r} is not a calendar; use one of {codes}")
    return exchange_calendars.resolve_alias(names[name.strip().upper()])


def currency_code(name: str) -> str:
    """An ISO 4217 code or a coin's ticker, in capitals."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{1,9}", name.strip()):
        raise ValueError(f"{name!r} is not a currency's code, such as USD, EUR or USDT")
    return name.strip().upper()


CalendarCode = Annotated[str, AfterValidator(calendar_code)]
CurrencyCode = Annotated[str, AfterValidator(currency_code)]


class MarketOptions(BaseModel):
    """What a study's parameters inherit. None leaves the choice to the study, or when scoring to the saved model."""

    calendar: CalendarCode | None = Field(
        None,
        description="The market's hours and holidays, by their code in exchange_calendars, such as XNYS, XETR, XTKS or "
        "24/7. Default: the saved model's or the instrument's; for stocks, XNYS.",
    )
    currency: CurrencyCode | None = Field(
        None, description="The currency of prices and money, such as EUR. Default: the saved model's or the market's."
    )
