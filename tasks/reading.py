"""The steps that read users' files."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.readers.combine import count_rows, merge_overlaps
    from tapelab.readers.files import list_contents, read_file

declare_steps(globals())
