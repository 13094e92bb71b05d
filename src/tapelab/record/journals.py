"""Where each market's record lies in the store."""

from urllib.parse import quote, unquote

from tapelab.store.files import Store
from tapelab.store.state import Journal

KINDS = {False: "real", True: "simulated"}


def journal_of(store: Store, study: str, market: str, simulated: bool) -> Journal:
    """The market's name is escaped as in a URL, so that `24/7` and `..` are names like any other."""
    return Journal(store, f"records/{study}/{KINDS[simulated]}/{quote(market, safe='').replace('.', '%2E')}")


def recorded_markets(store: Store, study: str) -> list[tuple[str, bool]]:
    return sorted(
        (unquote(name), simulated)
        for simulated, kind in KINDS.items()
        for path in store.listing(f"state/records/{study}/{kind}", sized=False)
        if (name := path.rpartition("/")[2]) and not name.startswith(".")
    )
