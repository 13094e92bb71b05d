"""Sizes past which a file is refused. Each is well above what real exports hold."""

MIB = 2**20

LINE_CHARACTERS = 16 * MIB  # an Ethereum transaction's `input` reaches a few MB
COLUMNS = 4096
PARTITION_BYTES = 16 * 1024 * MIB  # in memory; 60 million quotes of one stock-day take under 4 GiB
DOCUMENT_BYTES = 256 * MIB  # a workbook or a JSON document, which cannot be read in pieces
DOCUMENT_CELLS = 12_000_000  # a sheet's rows × columns, or a JSON document's values
DOCUMENT_RECORDS = 2_000_000  # a JSON document's objects and arrays
ARCHIVE_DEPTH = 3
# A file of these kinds is one partition, held whole. Nine years of one-minute candles are 4.7 million rows.
ROWS = {"prices": 5_000_000, "social": 1_000_000, "master": 5_000_000}

# A few unreadable rows (a total, a row of units) are counted and left out. More mean that the file is misunderstood.
UNREADABLE_ROWS = 5
UNREADABLE_SHARE = 0.01


def too_many_unreadable(rows: int, of: int) -> bool:
    return rows > max(UNREADABLE_ROWS, UNREADABLE_SHARE * of) or 2 * rows > of
