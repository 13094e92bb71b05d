"""What the study knows of the market that it looks at: its calendar, its currency and its venues."""

from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict

from tapelab.bellwether.attributes import VENUES
from tapelab.errors import InputError
from tapelab.markets.options import US_CALENDAR

US_VENUES = tuple(VENUES)
UNKNOWN_VENUE = "?"
MOST_VENUES = 100  # the regressions keep a venue and a prediction in one byte


class StockMarket(BaseModel):
    """The defaults are the US market's, which is that of every model whose card names none."""

    model_config = ConfigDict(frozen=True)

    calendar: str = US_CALENDAR
    currency: str = "USD"
    venues: tuple[str, ...] = US_VENUES  # a saved network knows a venue by its place here

    @property
    def in_cents(self) -> bool:
        """Whether gains a share are stated in cents, and not in the currency itself."""
        return (self.calendar, self.currency) == (US_CALENDAR, "USD")

    def with_venues(self, venues: Iterable[str]) -> Self:
        """The same market with any new venues added at the end."""
        every = (*self.venues, *sorted(set(venues) - set(self.venues)))
        if len(every) > MOST_VENUES:
            raise InputError(
                f"--trades name {len(every):,} venues, such as {every[-1]!r}, and the limit is {MOST_VENUES}. Name "
                "the right column with --columns.venue NAME, or leave it unread with --columns.venue none"
            )
        return self.model_copy(update={"venues": every})


US_STOCKS = StockMarket()


def is_us(venues: Sequence[str]) -> bool:
    """Whether these are the venues of a market on the US calendar, which always has all of TAQ's letters."""
    return VENUES.keys() <= set(venues)


def venue_names(venues: Sequence[str]) -> list[str]:
    """What a report calls each of a market's venues. Nasdaq's two letters have one name."""
    names = VENUES if is_us(venues) else {UNKNOWN_VENUE: VENUES[UNKNOWN_VENUE]}
    return [names.get(venue, venue) for venue in venues]


def venue_labels(venues: Sequence[str]) -> list[str]:
    """As `venue_names`, but each is distinct, since a US venue's name is followed by its letter."""
    us = is_us(venues)
    pairs = zip(venue_names(venues), venues, strict=True)
    return [f"{name} ({venue})" if us and venue in VENUES else name for name, venue in pairs]


def alphabetical(venues: Sequence[str]) -> list[str]:
    """The order in which tables list venues. The unknown one is last."""
    return sorted(venues, key=lambda venue: (venue == UNKNOWN_VENUE, venue))
