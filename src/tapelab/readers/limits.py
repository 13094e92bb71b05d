"""Sizes past which a file is refused. Each is well above what real exports hold."""

MIB = 2**20

LINE_CHARACTERS = 16 * MIB  # an Ethereum transaction's `input` reaches a few MB
COLUMNS = 4096
PARTITION_BYTES = 16 * 1024 * MIB  # in memory; 60 million quotes of one stock-day take under 4 GiB
DOCUMENT_BYTES = 256 * MIB  # a workbook or a JSON document, which cannot be read in pieces
ARCHIVE_DEPTH = 3

# A few unreadable rows (a total, a row of units) are counted and left out. More mean that the file is misunderstood.
UNREADABLE_ROWS = 5
UNREADABLE_SHARE = 0.01
