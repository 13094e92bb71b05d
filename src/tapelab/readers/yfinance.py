"""yfinance's header of up to three lines, which gives each column a field and a ticker."""

from collections.abc import Sequence
from typing import NamedTuple

from tapelab.errors import InputError
from tapelab.readers.layout import plain
from tapelab.readers.symbols import symbol_key, wanted


class Header(NamedTuple):
    names: list[str]  # the chosen ticker's columns have their field's name alone
    lines: int


def starts_header(cells: Sequence[str]) -> bool:
    """Whether this is the line of tickers, which comes first when the columns are grouped by ticker, or of fields."""
    names = [plain(cell) for cell in cells if cell.strip()]
    by_ticker = names[:1] == ["ticker"] and len(names) > 2 * len(set(names[1:])) > 0
    return by_ticker or (names[:1] == ["price"] and "close" in names)


def flat_header(rows: Sequence[Sequence[str]], symbols: list[str]) -> Header | None:
    """None if the table does not begin with such a header."""
    levels = {plain(row[0]): [cell.strip() for cell in row[1:]] for row in rows[:2] if row}
    if levels.keys() != {"price", "ticker"}:
        return None
    tickers, asked = [ticker for ticker in dict.fromkeys(levels["ticker"]) if ticker], wanted(symbols, "prices")
    chosen = [ticker for ticker in tickers if not asked or symbol_key(ticker) in asked]
    if len(chosen) != 1:
        raise InputError(f"it holds the prices of {', '.join(tickers)}. Name one of them with --symbols")
    pairs = zip(levels["price"], levels["ticker"], strict=False)
    names = ["Date", *(field if ticker in (chosen[0], "") else f"{ticker} {field}" for field, ticker in pairs)]
    index_line = len(rows) > 2 and plain(rows[2][0]) in ("date", "datetime")
    return Header(names, 2 + index_line)
