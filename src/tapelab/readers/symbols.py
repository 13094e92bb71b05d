"""A symbol's spelling, and when two spellings name one thing."""

import re
from collections.abc import Iterable

# A small letter after the root marks a preferred share, a right or a when-issued share: BCpC is not BCPC.
MARKED = re.compile(r"([A-Z]+)(p[A-Z]?w?|rw?|w)")
SUFFIXES = str.maketrans({"p": "PR", "r": "RT", "w": "WI"})  # as TAQ writes them
FIFTH_LETTER = re.compile(r"^([A-Z]{4}) ([A-Z])$")  # TAQ writes Nasdaq's GOOGL as the root GOOG with the suffix L
ADDRESS = re.compile(r"0x[0-9a-f]+", re.I)


def spelt(symbol: str) -> str:
    """In capitals, unless a small letter has a meaning."""
    return symbol if MARKED.fullmatch(symbol) else FIFTH_LETTER.sub(r"\1\2", symbol.upper())


def symbol_key(symbol: str) -> str:
    """The same for `BRK B`, `BRK.B` and `BRK/B`, for `BCpC` and `BC PRC`, and for every contract of `ES.v.0`."""
    if marked := MARKED.fullmatch(symbol):
        return f"{marked[1]} {marked[2].translate(SUFFIXES)}"
    return spelt(re.sub("[-./\u2215 ]+", " ", symbol.partition(" #")[0]))


def wanted(symbols: Iterable[str], kind: str) -> dict[str, str]:
    """The symbols that apply to a kind of input, by their keys: addresses to transactions, and the others elsewhere."""
    return {symbol_key(one): one for one in symbols if bool(ADDRESS.fullmatch(one)) == (kind == "transactions")}
