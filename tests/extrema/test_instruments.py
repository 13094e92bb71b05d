"""A product's terms: from a preset, a calendar or the options."""

from datetime import time

import pytest

from tapelab.errors import InputError
from tapelab.extrema.instruments import PRESETS, preset
from tapelab.extrema.params import Params
from tapelab.markets.calendars import Calendar
from tapelab.markets.currencies import currency_of


def product(**options):
    return Params(ticks="ticks.csv", out="run", **options).product()


@pytest.mark.parametrize("symbol", PRESETS)
def test_a_preset_agrees_with_its_calendar(symbol):
    instrument = preset(symbol)
    assert Calendar(instrument.calendar).timezone == instrument.exchange_timezone
    assert currency_of(instrument.calendar) == instrument.currency


def test_a_micro_contract_has_a_fee_of_its_own():
    assert product(instrument="MES").fee < product(instrument="ES").fee / 3
    assert product(instrument="MES", fee=0).fee == 0


def test_a_calendar_gives_the_hours_and_currency_of_a_product_with_no_preset():
    dax = product(tick_size=1, point_value=25, fee=3, calendar="xeur")
    assert (dax.exchange_timezone, dax.session_start, dax.money(-1250)) == ("Europe/Berlin", time(0), "−€1,250")
    assert product(tick_size=1, point_value=25, fee=3, calendar="CMES").session_start == time(17)


def test_a_presets_amounts_are_never_read_as_another_currency():
    assert product(instrument="TX", currency="twd").money(200) == "NT$200"
    with pytest.raises(InputError, match=r"are in TWD\. With --currency USD, give --point-value and --fee"):
        product(instrument="TX", currency="USD", fee=8)
