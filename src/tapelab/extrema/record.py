"""What the extrema study's record is held to, and the ticks that version 0.1.0 kept beside it."""

from collections.abc import Iterable, Mapping

from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.rolls import root_of
from tapelab.record.history import Standard
from tapelab.results import Summary
from tapelab.store.files import Store, digest_of
from tapelab.store.refs import Ref
from tapelab.store.state import Journal


def standard_of(card: ExtremaCard, instrument: Instrument, tested: Summary) -> Standard:
    """`tested` is the model's own run. It promises its daily profit, on the terms that it was tested on."""
    promised = None
    if finding := tested.findings.get(card.strategy):
        promised = finding.effect
    elif (profit := tested.metrics.get("net_profit")) is not None and tested.counts.get("test_days"):
        promised = profit / tested.counts["test_days"]
    promises = {"no_trading": promised} if promised is not None and instrument == card.instrument else {}
    return Standard(seen_until=card.data_end, promises=promises, currency=instrument.currency)


def ticks_of_format_1(
    store: Store, card_file: bytes, sessions: Sessions, contracts: Iterable[str]
) -> Mapping[str, tuple[Ref, Ref]]:
    """Each partition's ticks and activity. They were kept under a digest, which only the model's card can give."""
    hours = " ".join(
        f"{name}={getattr(sessions, name)!r}" for name in ("tick_size", "exchange_timezone", "session_start")
    )
    product = sorted({root_of(contract) or "" for contract in contracts})
    memory = digest_of(f"{digest_of(card_file)} {hours} {product}".encode())[:16]
    files = {name: ref for entry in Journal(store, "carried/extrema") for name, ref in entry.files.items()}
    parts = [name.removeprefix(f"{memory}/ticks/") for name in files if name.startswith(f"{memory}/ticks/")]
    return {part: (files[f"{memory}/ticks/{part}"], files[f"{memory}/activity/{part}"]) for part in parts}
