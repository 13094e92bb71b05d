"""What is forecast."""

from pydantic import Field

from tapelab.params import Settings


class Target(Settings):
    band: float = Field(
        0.01, gt=0, le=1, description="A log return above this is up, and one below minus this is down."
    )
    horizon: int = Field(1, ge=1, le=60, description="Days from the close of a forecast to the close that settles it.")

    def sentence(self) -> str:
        span = "the next day’s log return" if self.horizon == 1 else f"the log return of the next {self.horizon} days"
        return f"A day is up if {span} is above {100 * self.band:g}%, and down if it is below −{100 * self.band:g}%."


PAPER_TARGET = Target()
