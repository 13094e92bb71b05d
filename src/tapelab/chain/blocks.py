"""Days in blocks, each of which is looked up in the history at once."""

from collections.abc import Mapping

BLOCK_KEYS = 2_000_000  # bounds the memory of a look-up
BLOCK_DAYS = 64  # bounds the files that a new day reopens


def into_blocks(keys_by_day: Mapping[str, int]) -> list[list[str]]:
    """Consecutive days. Blocks fill from the first day, so a new day changes only the last."""
    blocks: list[list[str]] = []
    held = 0
    for day in sorted(keys_by_day):
        if not blocks or held >= BLOCK_KEYS or len(blocks[-1]) == BLOCK_DAYS:
            blocks.append([])
            held = 0
        blocks[-1].append(day)
        held += keys_by_day[day]
    return blocks
