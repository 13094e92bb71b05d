from datetime import UTC, date, datetime, time, timedelta

import pytest

from tapelab.errors import InputError
from tapelab.extrema.rolls import expiry_month, front_contracts, one_product, roll_day
from tapelab.extrema.rules import RollRules
from tapelab.schemas.extrema import Activity

MONDAY = date(2024, 3, 11)


def activity(**volumes):
    """Each contract's volume on the days from `MONDAY`; 0 is no trade."""
    parts = {}
    for contract, series in volumes.items():
        for number, volume in enumerate(series):
            day = MONDAY + timedelta(number)
            noon = datetime.combine(day, time(12), UTC)
            row = {"day": day, "first": noon, "last": noon, "trades": volume, "volume": volume, "with_book": 0}
            if volume:
                parts[f"{contract}/{day}"] = Activity.build([row])
    return parts


def fronts(parts, **rules):
    return {
        front.contract: [day.day for day in front.days] for front in front_contracts(parts, RollRules(**rules)).fronts
    }


def test_the_roll_follows_the_previous_days_volume_and_never_goes_back():
    parts = activity(ESH4=[9, 4, 8, 8, 8], ESM4=[1, 5, 2, 2, 2])
    assert fronts(parts) == {"ESH4": [11, 12], "ESM4": [13, 14, 15]}
    assert front_contracts(parts, RollRules()).left_out["not the front contract"] == 1 + 5 + 3 * 8


def test_the_first_day_takes_the_nearest_contract_whatever_that_day_will_bring():
    assert fronts(activity(ESH5=[9, 9], ESZ4=[1, 1])) == {"ESZ4": [11], "ESH5": [12]}


def test_contracts_that_do_not_overlap_lose_no_day():
    assert fronts(activity(b=[5, 5], a=[0, 0, 5, 5])) == {"b": [11, 12], "a": [13, 14]}


def test_a_day_with_only_a_stray_trade_of_a_back_month_is_no_roll():
    assert fronts(activity(ESH4=[9, 0, 9, 9], ESZ4=[1, 1, 1, 1])) == {"ESH4": [11, 13, 14]}
    assert fronts(activity(ESH4=[9, 0, 0, 0], ESM4=[1, 9, 9, 9])) == {"ESH4": [11], "ESM4": [13, 14]}


def test_the_calendar_rolls_on_the_second_thursday():
    parts = activity(ESH4=[1, 1, 1, 9, 9], ESM4=[9, 9, 9, 1, 1])
    assert fronts(parts, roll="calendar") == {"ESH4": [11, 12, 13], "ESM4": [14, 15]}
    early = RollRules(roll_week=3, roll_weekday="friday", roll_months_early=1)
    assert roll_day(date(2025, 1, 1), early) == date(2024, 12, 20)
    with pytest.raises(InputError, match="named like ESH24"):
        fronts(activity(a=[1], b=[1]), roll="calendar")


@pytest.mark.parametrize(
    ("contract", "month"),
    [("ESH0", (2030, 3)), ("ESZ9", (2029, 12)), ("6EM30", (2030, 6)), ("M2KU2029", (2029, 9)), ("unnamed", None)],
)
def test_a_contracts_name_gives_its_month(contract, month):
    assert expiry_month(contract, date(2029, 11, 5)) == (month and date(*month, 1))


def test_start_and_end_cut_by_trading_day():
    parts = activity(ESH4=[1, 2, 4])
    calendar = front_contracts(parts, RollRules(), MONDAY + timedelta(1), MONDAY + timedelta(1))
    assert (calendar.fronts[0].trades, calendar.left_out["outside --start and --end"]) == (2, 5)
    with pytest.raises(InputError, match="2024-03-11 to 2024-03-13"):
        front_contracts(parts, RollRules(), date(2025, 1, 1))


def test_products_are_never_mixed():
    parts = ["ESH4/2024-03-11", "MESH4/2024-03-11", "NQH4/2024-03-11"]
    assert one_product(parts, None, "ES") == parts[:1]
    assert one_product(parts, "nq", None) == parts[2:]
    assert one_product(parts[:1], "ES", "MES") == parts[:1]
    with pytest.raises(InputError, match=r"ES, MES, NQ.*--root"):
        one_product(parts, None, None)
    with pytest.raises(InputError, match="holds NQ, but the instrument is ES"):
        one_product(parts[2:], None, "ES")


@pytest.mark.parametrize(
    ("ours", "other"),
    [("ES 06-24", "NQ 06-24"), ("ES JUN24", "NQ JUN24"), ("ES.V.0 #7", "NQ.V.0 #8"), ("ES", "BTC-PERPETUAL")],
)
def test_a_product_is_known_in_any_vendors_names(ours, other):
    parts = [f"{ours}/2024-03-11", f"{other}/2024-03-11"]
    assert one_product(parts, None, "ES") == parts[:1]
    with pytest.raises(InputError, match="--root"):
        one_product(parts, None, None)


def test_names_that_are_only_months_or_numbers_show_no_product():
    parts = [f"{name}/2024-03-11" for name in ("unnamed", "#7", "202406", "H24", "M4", "JUN24", "MARCH")]
    assert one_product(parts, None, "ES") == parts


def test_the_calendar_keeps_to_active_months_and_leaves_before_first_notice():
    days = fronts(activity(GCJ4=[900] * 20, GCK4=[1] * 20, GCM4=[200] * 20), roll="calendar")
    assert days == {"GCJ4": list(range(11, 24)), "GCM4": list(range(24, 31))}
    with pytest.raises(InputError, match=r"hardly trade, first in PLJ4.*--roll volume"):
        fronts(activity(PLJ4=[1] * 9, PLN4=[900] * 9), roll="calendar")


def test_a_roll_that_would_leave_out_nearly_everything_is_refused():
    with pytest.raises(InputError, match="hardly trades beside GCM4"):
        fronts(activity(GCK4=[2], GCM4=[900]))
