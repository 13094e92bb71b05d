"""`tapelab store`."""

import re
from collections import Counter

from cyclopts import App

from tapelab.cli.options import StoreOption
from tapelab.errors import InputError
from tapelab.store import state
from tapelab.store.files import Store

CACHE_ENTRY = re.compile(r"cache/[^/]+/[0-9a-f]{32,}[^/]*")  # named by tapelab, whatever else shares the folder

store = App(name="store")


@store.default
@store.command
def usage(*, store: StoreOption = None) -> None:
    """The space that each cached step, the lasting state and the reports take."""
    home = Store(store)
    sizes = _by_folder(home, "cache") + _by_folder(home, "state")
    sizes += Counter({folder: sum(home.sizes(folder).values()) for folder in ("reports", "runs")})
    print(home.root)
    for folder, size in [*sorted(sizes.items()), ("in all", sizes.total())]:
        print(f"{size / 1e6:12,.1f} MB  {folder}")


@store.command
def clean(step: str = "", /, *, store: StoreOption = None) -> None:
    """Remove cached data, which later runs make again as they need it. Models and records are never touched.

    Parameters
    ----------
    step
        Only the steps whose names start with this, such as `chain` or `bellwether.search`.
    """
    home = Store(store)
    doomed: Counter[str] = Counter()
    with home.in_use(alone=True):
        for path, size in home.sizes("cache").items():
            if (entry := CACHE_ENTRY.match(path)) and path.startswith(f"cache/{step}"):
                doomed[entry[0]] += size
        for path in doomed:
            home.remove(path)
    if step and not doomed:
        raise InputError(f"{home.root} caches no step whose name starts with {step}; `tapelab store usage` lists them")
    print(f"Removed {sum(doomed.values()) / 1e6:,.1f} MB from {home.root}")


@store.command
def forget(file: str, /, *, store: StoreOption = None) -> None:
    """Go on without a damaged FILE of the lasting state, and all that was saved with it, when there is no backup."""
    state.forget(Store(store), file)
    print(f"The store now goes on without {file}. Score its days, or promote its model, again.")


def _by_folder(home: Store, part: str) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for path, size in home.sizes(part).items():
        if path.count("/") > 1:
            sizes["/".join(path.split("/")[:2])] += size
    return sizes
