"""Vendors' codes for venues, conditions and corrections, as TAQ's. A code that is not known here gives None."""

import re
from collections.abc import Iterable

from tapelab.readers.numerals import MISSING
from tapelab.readers.text import UNDECODED

UNKNOWN_VENUE = "?"  # the file does not say which

# TAQ's letter, then the venue's MIC and its names in Lean, Databento, Interactive Brokers and common use.
VENUE_NAMES = {
    "A": "XASE AMEX",
    "B": "XBOS NASDAQ_BX BOSTON BEX",
    "C": "XCIS NSX NYSENAT",
    "D": "FINRA FINR FINN FINC FINY XADF TRF ADF",
    "F": "TXSE",
    "G": "24X 24EQ",
    "H": "EPRL MIAX MIAX_PEARL PEARL",
    "I": "XISX ISE",
    "J": "EDGA",
    "K": "EDGX DRCTEDGE",
    "L": "LTSE",
    "M": "XCHI CSE CHX",
    "N": "XNYS NYSE",
    "P": "ARCX ARCA",
    "Q": "XNAS NASDAQ ISLAND",
    "S": "SIAC",
    "U": "MEMX MM",
    "V": "IEXG IEX",
    "W": "CBSX",
    "X": "XPSX NASDAQ_PSX XPHL PSX",
    "Y": "BATY BATS_Y BYX",
    "Z": "BATS BZX",
}
LETTERS = {name: letter for letter, names in VENUE_NAMES.items() for name in names.split()}
POLYGON_VENUES = dict(zip(map(str, range(1, 24)), "ABCDEIJKMNPTSLVWXYZHUGF", strict=True)) | {"62": UNKNOWN_VENUE}
# Databento numbers a venue once for each of its datasets.
DATABENTO_PUBLISHERS = {
    "A": (11, 78),
    "B": (3, 75, 86, 88),
    "C": (10, 13, 14, 40, 49, 63, 91),
    "D": (17, 18, 19, 54, 55, 56, 68, 69, 70, 82, 83),
    "H": (16, 42, 51, 65),
    "J": (7, 73),
    "K": (8, 74),
    "L": (80,),
    "M": (12, 39, 48, 62),
    "N": (9, 44, 45, 53, 67, 92),
    "P": (43, 79),
    "Q": (2, 46, 47, 52, 66, 81),
    "U": (15, 77),
    "V": (38, 41, 50, 64),
    "X": (4, 76, 87, 89),
    "Y": (6, 72),
    "Z": (5, 71),
    UNKNOWN_VENUE: (59, 60, 93, 94, 95, 96),
}
NUMBERED_VENUES = {
    "polygon": POLYGON_VENUES,
    "databento": {str(number): letter for letter, numbers in DATABENTO_PUBLISHERS.items() for number in numbers},
}

# The bits of Lean's trade conditions (Data/equity/readme.md in its repository).
LEAN_SALES = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14), "@CNRYFO654TL1TU", strict=True))
LEAN_SALES |= dict(zip((15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 31), "SABVDWXHKMPQI", strict=True))
LEAN_FIRM_QUOTES = 0x1 | 0x2 | 0x800  # regular, slow, opening: TAQ's R, W and O

# Polygon's trade conditions 0 to 38, then the later ones. A space is a condition for which TAQ has no letter.
POLYGON_SALES = dict(enumerate("@AWEBG C6X4DTUFMQO56NHPKKO 15RLLZZSVYI9")) | {52: "V", 53: "7"}
POLYGON_SALES |= dict.fromkeys([41, 55, *range(57, 72)], " ")  # exemptions, short-sale rules and financial status
# Its quote conditions: regular, slow, manual or opening; remarks that leave a quote as it is; closed, halted and so on.
POLYGON_QUOTES = dict.fromkeys([*range(14), 33, 71, 86, 87, 88], True) | dict.fromkeys([81, 82, 84, 85, 94], True)
POLYGON_QUOTES |= dict.fromkeys([*range(14, 33), *range(34, 44), 80, *range(89, 93)], False)

FIRM_QUOTES = set("ABHORWY")
ALPACA_UPDATES = {"": 0, "CORRECTED": 1, "CANCELED": 8, "INCORRECT": 12}  # as TAQ's correction indicator


def venue(code: str, vendor: str, us: bool) -> str | None:
    """Any text names a venue. In the US market, one that TAQ has a letter for becomes that letter."""
    if code.isdecimal() and vendor in NUMBERED_VENUES:
        return NUMBERED_VENUES[vendor].get(code)
    if UNDECODED in code:
        return None
    if code in MISSING:
        return UNKNOWN_VENUE
    return LETTERS.get(code, code) if us else code


def sale_conditions(code: str, vendor: str) -> str | None:
    """A character for each condition."""
    if vendor == "lean":
        mask = _mask(code)
        return None if mask is None else _joined(letter for bit, letter in LEAN_SALES.items() if mask >> bit & 1)
    if vendor == "polygon" and (numbers := _numbers(code)) is not None:
        return _joined(map(POLYGON_SALES.__getitem__, numbers)) if POLYGON_SALES.keys() >= set(numbers) else None
    letters = _unlisted(code)
    # TAQ has at most four, and no two digits without a letter: `37` is some vendor's number, not a 3 and a 7.
    return letters if re.fullmatch(r"[@A-Z1-9]{0,4}", letters) and not re.fullmatch(r"\d\d+", letters) else None


def known_sale_conditions(code: str, vendor: str) -> str:
    """Of a list of Polygon's that has an unknown number, the others still hold."""
    if vendor == "polygon" and (numbers := _numbers(code)) is not None:
        return _joined(POLYGON_SALES.get(number, " ") for number in numbers)
    return sale_conditions(code, vendor) or ""


def is_firm(code: str, vendor: str) -> bool | None:
    """Whether a quote with these conditions counts towards the NBBO. One with none does."""
    if vendor == "lean":
        mask = _mask(code)
        return None if mask is None else not mask & ~LEAN_FIRM_QUOTES
    if vendor == "polygon" and (numbers := _numbers(code)) is not None:
        return all(map(POLYGON_QUOTES.__getitem__, numbers)) if POLYGON_QUOTES.keys() >= set(numbers) else None
    letters = _unlisted(code).replace("?", "") if vendor == "alpaca" else _unlisted(code)
    return set(letters) <= FIRM_QUOTES if re.fullmatch(r"[A-Z]{0,2}|4", letters) else None  # 4 is an auction


def _unlisted(code: str) -> str:
    """Without the brackets, quotes and commas of a list."""
    return "" if code in MISSING else re.sub(r"""[\s\[\]'",;|]""", "", code)


def _numbers(code: str) -> list[int] | None:
    code = re.sub(r"\.0?(?!\d)", "", code)  # pandas makes floats of them
    return [int(number) for number in re.findall(r"\d+", code)] if re.fullmatch(r"\d*", _unlisted(code)) else None


def _mask(code: str) -> int | None:
    return int(code or "0", 16) if re.fullmatch("[0-9A-F]{0,15}", code) else None


def _joined(letters: Iterable[str]) -> str:
    return "".join(dict.fromkeys(letters)).replace(" ", "")
