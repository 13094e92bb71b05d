"""The steps that read users' files."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.readers.combine import count_rows
    from tapelab.readers.equities import unusual_round_lots
    from tapelab.readers.files import find_opening, list_contents, read_file
    from tapelab.readers.merge import merge_overlaps
    from tapelab.readers.quote_files import likely_stock_days
    from tapelab.readers.replay import replay_orders

declare_steps(globals())
