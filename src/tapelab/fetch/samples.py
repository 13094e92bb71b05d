"""The equity ticks that QuantConnect publishes with Lean: a week of October 2013, from AlgoSeek."""

from tapelab.fetch.folder import Fetched, download_zip, session, unfinished
from tapelab.fetch.params import LeanSamples
from tapelab.progress import log

DAYS = range(20131007, 20131012)
WITHOUT_QUOTES = {"spy"}


def lean(params: LeanSamples) -> Fetched:
    names = [
        f"{symbol}/{day}_{kind}.zip"
        for symbol in dict.fromkeys(params.symbols)
        for day in DAYS
        for kind in (["trade"] if symbol in WITHOUT_QUOTES else ["trade", "quote"])
    ]
    fetched = Fetched()
    with session(params.url, params) as client:
        for name in names:
            target = params.out / name
            if target.exists():
                fetched.present.append(target)
                continue
            target.parent.mkdir(exist_ok=True)
            download_zip(client, f"/Data/equity/usa/tick/{name}", unfinished(target))
            fetched.new.append(unfinished(target).replace(target))
            log.info("fetched %s", target)
    return fetched
