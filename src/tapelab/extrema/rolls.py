"""Which contract is traded on each day."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import NamedTuple, get_args

import polars as pl
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.extrema.instruments import PRESETS
from tapelab.extrema.rules import RollRules, Weekday
from tapelab.schemas.extrema import Activity
from tapelab.schemas.table import DataFrame

MONTH_CODES = "FGHJKMNQUVXZ"
CONTRACT_NAME = re.compile(rf"(?P<root>\w+?) ?(?P<month>[{MONTH_CODES}])(?P<year>\d\d?|(19|20)\d\d)(\W.*)?")
MONTH_NAMES = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
NAMED_MONTH = rf"({'|'.join(MONTH_NAMES)})"
# NinjaTrader's `ES 03-24` and `ES MAR24`.
DATED_NAME = re.compile(rf"(?P<root>\w+) (?:(?P<number>0[1-9]|1[0-2])-|(?P<name>{NAMED_MONTH}) ?)(?P<year>\d\d)")
# A name's first word is its product, as in `ES.v.0`, `BTCUSDT` or `BTC-PERPETUAL`, unless it is a date or a number.
PRODUCT = re.compile(rf"[/@]?(?!UNNAMED|{NAMED_MONTH}[A-Z]*(\b|\d)|[{MONTH_CODES}]\d+\b)(?P<root>\d*[A-Z][A-Z\d]*)")
THIN_SHARE, THIN_DAYS = 0.05, 5  # of the day's busiest contract's volume; more such days mean a wrong calendar


class Front(BaseModel):
    """A contract, over the trading days on which it is the front one."""

    contract: str
    days: list[date]
    parts: list[str]  # the partitions that hold those days, in time order
    trades: int


class Calendar(BaseModel):
    fronts: list[Front]
    book: bool  # every front contract has book sizes, on most of its trades
    trades_read: int
    left_out: dict[str, int]  # trades, by the reason


class Name(NamedTuple):
    root: str
    month: int
    year: str


def contract_of(part: str) -> str:
    return part.rpartition("/")[0]


def parse_name(contract: str) -> Name | None:
    if coded := CONTRACT_NAME.fullmatch(contract.upper()):
        return Name(coded["root"], MONTH_CODES.index(coded["month"]) + 1, coded["year"])
    if dated := DATED_NAME.fullmatch(contract.upper()):
        return Name(dated["root"], int(dated["number"] or MONTH_NAMES.index(dated["name"]) + 1), dated["year"])
    return None


def root_of(contract: str) -> str | None:
    if name := parse_name(contract):
        return name.root
    return product["root"] if (product := PRODUCT.match(contract.upper())) else None


def one_product(parts: Collection[str], root: str | None, instrument: str | None) -> list[str]:
    """The partitions of the product to study. A contract whose name shows no product is kept."""
    roots = {part: root_of(contract_of(part)) for part in parts}
    found = sorted({one for one in roots.values() if one})
    wanted = (root or instrument or "").upper()
    if wanted in found:
        return [part for part in parts if roots[part] == wanted]
    if len(found) > 1 or (found and root):
        raise InputError(f"--ticks holds contracts of {', '.join(found)}. Name one of them with --root.")
    if instrument and found and found[0] in PRESETS:
        raise InputError(
            f"--ticks holds {found[0]}, but the instrument is {instrument}. "
            f"To trade them on {instrument}'s terms, add --root {found[0]}."
        )
    return list(parts)


def expiry_month(contract: str, seen: date) -> date | None:
    """A short year, as in ESU4, is the first such year that is not long past on the day `seen`."""
    name = parse_name(contract)
    if name is None:
        return None
    earliest, cycle = seen.year - 1, 10 ** len(name.year)
    return date(earliest + (int(name.year) - earliest) % cycle if cycle < 10_000 else int(name.year), name.month, 1)


def roll_day(expiry: date, rules: RollRules) -> date:
    """The first day of the next contract."""
    year, month = divmod(expiry.year * 12 + expiry.month - 1 - rules.roll_months_early, 12)
    first = date(year, month + 1, 1)
    weekday = get_args(Weekday).index(rules.roll_weekday)
    return first + timedelta((weekday - first.weekday()) % 7, weeks=rules.roll_week - 1)


def _is_held(contract: str, expiry: date, day: date, rules: RollRules) -> bool:
    """Whether the calendar still allows a contract: a known product's only in its active months, until first notice."""
    product = PRESETS.get(root_of(contract) or "")
    if product and MONTH_CODES[expiry.month - 1] not in product.months:
        return False
    if product and product.leave_on and day >= (expiry - timedelta(1)).replace(day=product.leave_on):
        return False
    return day < roll_day(expiry, rules)


def activity_rows(activity: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Every partition's `Activity` in time order, with its name and contract."""
    parts = [
        frame.with_columns(part=pl.lit(name), contract=pl.lit(contract_of(name))) for name, frame in activity.items()
    ]
    return pl.concat(parts).sort("day", "first", "part")


def front_contracts(
    activity: Mapping[str, DataFrame[Activity]], rules: RollRules, start: date | None = None, end: date | None = None
) -> Calendar:
    """The front contracts from `start` to `end`. A contract that has been left is never taken up again."""
    rows = activity_rows(activity)
    if rows.is_empty():
        raise InputError("--ticks holds changes of the book, but no trades.")
    chosen = pl.col("day").is_between(start or date.min, end or date.max)
    if rows.filter(chosen).is_empty():
        raise InputError(
            f"The nearest days of --ticks, {rows['day'][0]} to {rows['day'][-1]}, are outside --start and --end."
        )
    front_on = _front_by_day(rows, rules)
    is_front = pl.col("contract").eq_missing(pl.col("day").replace_strict(front_on, return_dtype=pl.String))
    contracts = (
        rows.filter(chosen, is_front)
        .group_by("contract", maintain_order=True)
        .agg(
            pl.col("trades", "with_book").sum(),
            days=pl.col("day").unique(maintain_order=True),
            parts=pl.col("part").unique(maintain_order=True),
        )
    )
    if contracts.is_empty():
        raise InputError("--ticks has no trades of the front contract between --start and --end.")
    _require_active(rows.filter(chosen), is_front)
    reasons = {"outside --start and --end": ~chosen, "not the front contract": chosen & ~is_front}
    return Calendar(
        fronts=[Front(**row) for row in contracts.iter_rows(named=True)],
        book=(2 * contracts["with_book"] > contracts["trades"]).all(),
        trades_read=int(rows["trades"].sum()),
        left_out={reason: int(rows.filter(which)["trades"].sum()) for reason, which in reasons.items()},
    )


def _require_active(rows: pl.DataFrame, is_front: pl.Expr) -> None:
    """A front contract need not have most of its product's volume, but it has a fair part of the busiest one's."""
    daily = rows.group_by("day", "contract").agg(pl.sum("volume"))
    busiest = daily.sort("volume", "contract").group_by("day").last()
    if float(daily.filter(is_front)["volume"].sum()) < THIN_SHARE * float(busiest["volume"].sum()):
        leader = busiest.sort("volume", "contract")["contract"][-1]
        raise InputError(
            f"The roll would leave out nearly all of --ticks, since its front contract hardly trades beside {leader}. "
            "Give the days before too, so that the roll can follow the volume, or name the contract with --symbols."
        )


def _front_by_day(rows: pl.DataFrame, rules: RollRules) -> dict[date, str | None]:
    first_seen = rows.unique("contract", keep="first", maintain_order=True).select("contract", "day").rows()
    expiry = {contract: expiry_month(contract, day) for contract, day in first_seen}
    if rules.roll == "calendar" and len(expiry) > 1 and None in expiry.values():
        unnamed = ", ".join(contract for contract, month in expiry.items() if month is None)
        raise InputError(f"--roll calendar needs contracts named like ESH24, but --ticks has {unnamed}.")
    fronts: dict[date, str | None] = {}
    front, left, before = None, set[str | None](), Counter[str]()
    first_day, excused, thin = dict(first_seen), False, list[tuple[date, str]]()

    def behind(contract: str, day: date) -> bool:
        return first_day[contract] < day and before.get(contract, 0) < before.get(front or "", 0)

    by_day: dict[date, Counter[str]] = defaultdict(Counter)
    for day, contract, volume in rows.select("day", "contract", "volume").iter_rows():
        by_day[day][contract] += volume
    for day, volumes in by_day.items():
        nearest = sorted(set(volumes) - left, key=lambda contract: (expiry[contract] or date.max, contract))
        # A front contract that is missing for a day, as when a Saturday has one stray trade, keeps its place.
        excused = not excused and front not in volumes and all(behind(one, day) for one in nearest)
        if excused or not nearest:
            fronts[day] = None
            continue
        if rules.roll == "calendar":
            unrolled = [one for one in nearest if (month := expiry[one]) and _is_held(one, month, day, rules)]
            best = (unrolled or nearest[-1:])[0]
            if volumes[best] < THIN_SHARE * max(volumes.values()):
                thin.append((day, best))
        else:
            best = max(nearest, key=lambda contract: (before.get(contract, 0), contract == front))
        if best != front:
            left.add(front)
        fronts[day] = front = best
        before = volumes
    if len(thin) > max(THIN_DAYS, THIN_SHARE * len(fronts)):
        raise InputError(
            f"--roll calendar would spend {len(thin)} days in contracts that hardly trade, first in {thin[0][1]} on "
            f"{thin[0][0]}. This product has other active months or an earlier roll: use --roll volume, or set "
            "--roll-months-early and --roll-week."
        )
    return fronts
