"""A market's name."""

from typing import Annotated

from pydantic import AfterValidator

UNNAMED = "unnamed"  # the market of a run whose parameters and input name none
LONGEST = 60


def _checked(name: str) -> str:
    name = name.strip()
    if not (name and name.isprintable() and len(name.encode()) <= LONGEST):
        raise ValueError(f"a market's name is one line of 1 to {LONGEST} letters, such as ES or ETH")
    return name


MarketName = Annotated[str, AfterValidator(_checked)]


def title_of(study: str, market: str, simulated: bool) -> str:
    """Such as `extrema, ES`."""
    return f"{study}{f', {market}' * (market != UNNAMED)}{' (simulated)' * simulated}"
