"""Compiled splitting of delimited lines that have no quoted field and all have the right number of fields.

It only turns bytes into columns, as Parquet's reader does: numbers where a whole column is bare digits, categories for
short codes, and text for the rest. What the values mean is decided later, by the same rules as for any other block.
"""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import polars as pl
import pyarrow as pa
from llvmlite import ir
from numba import extending

intrinsic: Any = extending.intrinsic  # its annotations count the typing context among the arguments

NUMBER_ROLES = ("time", "nanoseconds", "sequence", "correction", "price", "size", "bid", "bid_size", "ask", "ask_size")
CODE_ROLES = ("symbol", "suffix", "venue", "conditions", "cancel")
NUMBER, CODE, TEXT = range(3)  # how a column is read
NEWLINE, POINT, QUOTE, ZERO = b'\n."0'
TILE = 2**15  # bytes that are split at once; they and their fields' borders fit a core's cache
CHUNK = 64  # bytes that are compared at once
WORD = np.uint64(8)  # bytes that are read as one number, with the first in its lowest bits
MOST_DIGITS = 19  # so many cannot wrap round in 64 unsigned bits
NO_POINT, EMPTY = 254, 255  # in place of a number's count of decimals
SLOT_BITS = 12  # of the hash table of a column's codes, which is kept under half full
_EACH_BYTE = np.uint64(0x0101010101010101)
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)  # masks of a word
_POWERS = np.array([float(10**power) for power in range(MOST_DIGITS + 1)])


def split(data: bytes, separator: str, width: int, positions: Mapping[str, int]) -> pl.DataFrame | None:
    """A column for each role, from its position. None if the lines are not plain. An empty field is null."""
    text = np.frombuffer(data, np.uint8)
    if not data.endswith(b"\n") or not (rows := _count_unquoted_lines(text)):
        return None
    columns: dict[str, pl.Series] = {}
    kinds = {role: NUMBER if role in NUMBER_ROLES else CODE if role in CODE_ROLES else TEXT for role in positions}
    while kinds:
        # Arrow's pool reuses its memory, where NumPy's would be given fresh pages for every block.
        cells = np.frombuffer(pa.allocate_buffer(8 * len(kinds) * rows), np.uint64).reshape(-1, rows)
        decimals, fitting = np.empty(cells.shape, np.uint8), np.ones(len(kinds), bool)
        wanted = np.array([(positions[role], kind) for role, kind in kinds.items()])
        if not _read_cells(text, ord(separator), width, wanted, cells, decimals, fitting):
            return None
        for number, (role, kind) in enumerate(kinds.items()):
            if fitting[number] and (column := _column(kind, text, cells[number], decimals[number])) is not None:
                columns[role] = column
        kinds = {role: TEXT for role in kinds if role not in columns}
    return pl.DataFrame({role: columns[role] for role in positions})


def _column(kind: int, text: np.ndarray, cells: np.ndarray, decimals: np.ndarray) -> pl.Series | None:
    """None if the column must be read as text after all."""
    if kind == NUMBER:
        whole = decimals.min() >= NO_POINT
        if not whole and not _to_floats(cells, decimals):
            return None
        numbers = pl.Series(cells.view(np.int64 if whole else np.float64))
        return numbers.set(pl.Series(decimals == EMPTY), None) if decimals.max() == EMPTY else numbers
    if kind == CODE:
        places = np.empty(len(cells), np.uint32)
        codes = [
            word.to_bytes(8, "little").lstrip(b"\n").decode() or None for word in _distinct(cells, places).tolist()
        ]
        return pl.Series(codes, dtype=pl.Enum(list(filter(None, codes))))[pl.Series(places)] if codes else None
    offsets, characters = _texts(text, cells)
    present = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    return pl.Series(pa.StringArray.from_buffers(len(cells), *map(pa.py_buffer, (offsets, characters, present))))


@intrinsic
def _places_of(_: Any, text: Any, at: Any, byte: Any) -> Any:
    """Bit n is set where text[at + n] is the byte, for n below CHUNK. LLVM makes this one vector comparison."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        vector = ir.VectorType(ir.IntType(8), CHUNK)
        chunk = builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), CHUNK)(None))
        return builder.bitcast(builder.icmp_unsigned("==", chunk, repeated), ir.IntType(CHUNK))

    return numba.uint64(text, numba.int64, numba.uint8), generate


@intrinsic
def _word_at(_: Any, text: Any, at: Any) -> Any:
    """The WORD bytes from text[at] on."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        place = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(place, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(text, numba.uint64), generate


@intrinsic
def _count_bits(_: Any, bits: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    """64 for a word with no bit set."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[Any]) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return numba.uint64(numba.uint64), generate


@numba.njit(cache=True, nogil=True)
def _count_unquoted_lines(text: np.ndarray) -> int:
    """0 if there is any quotation mark."""
    lines, quotes, whole = 0, 0, len(text) // CHUNK * CHUNK
    for at in range(0, whole, CHUNK):
        lines += _count_bits(_places_of(text, at, NEWLINE))
        quotes += _count_bits(_places_of(text, at, QUOTE))
    for at in range(whole, len(text)):
        lines += text[at] == NEWLINE
        quotes += text[at] == QUOTE
    return 0 if quotes else lines


@numba.njit(cache=True, nogil=True)
def _read_cells(
    text: np.ndarray,
    separator: int,
    width: int,
    wanted: np.ndarray,
    cells: np.ndarray,
    decimals: np.ndarray,
    fitting: np.ndarray,
) -> bool:
    """Whether every line has `width` fields and fits a tile. `wanted` has each column's position and kind.

    `cells` and `decimals` are columns × rows. A cell is a number's digits, a code's word, or a text's
    start × 2³² + end. A column stops `fitting` at the first field that is not of its kind.
    """
    # Words are read before a field's end and chunks past the last line, so the tile has a margin on either side.
    tile, borders = np.zeros(CHUNK + TILE + CHUNK, np.uint8), np.empty(1 + TILE + 8, np.uint32)
    first = row = 0
    while first < len(text):
        size = min(TILE, len(text) - first)
        while size and text[first + size - 1] != NEWLINE:
            size -= 1
        for at in range(size):
            tile[np.uint64(CHUNK + at)] = text[np.uint64(first + at)]
        tile[CHUNK + size : CHUNK + size + CHUNK] = 0
        lines = _find_borders(tile, size, separator, width, borders)
        if lines == 0:
            return False
        for column in range(len(wanted)):
            own, out = borders[wanted[column, 0] :], cells[column, row : row + lines]
            if wanted[column, 1] == TEXT:
                _read_spans(own, width, first - CHUNK, out)
            elif wanted[column, 1] == CODE:
                fitting[column] &= _read_codes(tile, own, width, out)
            elif fitting[column]:
                fitting[column] = _read_numbers(tile, own, width, out, decimals[column, row : row + lines])
        first, row = first + size, row + lines
    return True


@numba.njit(nogil=True)
def _find_borders(tile: np.ndarray, size: int, separator: int, width: int, borders: np.ndarray) -> int:
    """The number of lines, or 0 unless each has `width` fields. `borders` gets where each field starts, and the end."""
    borders[0], filled, lines = CHUNK, 1, 0
    for at in range(CHUNK, CHUNK + size, CHUNK):
        line_ends = _places_of(tile, at, NEWLINE)
        ends = line_ends | _places_of(tile, at, separator)
        count = _count_bits(ends)
        for first in range(filled, filled + count, 8):  # eight at a time spares branches; the excess is overwritten
            for field in range(8):
                borders[np.uint64(first + field)] = np.uint64(at + 1) + _trailing_zeros(ends)
                ends &= ends - np.uint64(1)
        filled, lines = filled + count, lines + _count_bits(line_ends)
    if filled != 1 + lines * width:
        return 0
    for line in range(1, lines + 1):
        if tile[borders[np.uint64(line * width)] - np.uint32(1)] != NEWLINE:
            return 0
    return lines


@numba.njit(inline="always")
def _span(borders: np.ndarray, row: int, width: int) -> tuple[np.uint64, np.uint64]:
    """A field's start and end, given the borders from its column's first on. Unsigned indices need no test of sign."""
    return np.uint64(borders[np.uint64(row * width)]), np.uint64(borders[np.uint64(row * width + 1)]) - np.uint64(1)


@numba.njit(inline="always")
def _last_bytes(text: np.ndarray, end: np.uint64, count: np.uint64, otherwise: np.uint64) -> np.uint64:
    """The WORD bytes before `end`, of which only the last `count` are kept; the others are those of `otherwise`."""
    kept = _LAST_BYTES[count]
    return _word_at(text, end - WORD) & kept | otherwise & ~kept


@numba.njit(inline="always")
def _not_digits(digits: np.uint64) -> np.uint64:
    """The top bit of each byte that is over 9. A byte over 137 may also set that of the next."""
    return (digits + _EACH_BYTE * np.uint64(127 - 9) | digits) & _EACH_BYTE * np.uint64(128)


@numba.njit(inline="always")
def _value_of(digits: np.uint64) -> np.uint64:
    """The number that a word's eight digits spell. They are joined into pairs, the pairs into fours, and those two."""
    pairs = digits * np.uint64(10) + (digits >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    fours = pairs * np.uint64(100) + (pairs >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return fours * np.uint64(10_000) + (fours >> np.uint64(32)) & np.uint64(0xFFFFFFFF)


@numba.njit(nogil=True)
def _read_numbers(tile: np.ndarray, borders: np.ndarray, width: int, cells: np.ndarray, decimals: np.ndarray) -> bool:
    """Whether every field is empty, or bare digits with at most one point. Each is read by words, from its end."""
    zeros = _EACH_BYTE * np.uint64(ZERO)
    for row in range(len(cells)):
        start, end = _span(borders, row, width)
        value, scale, left, places = np.uint64(0), np.uint64(1), end - start, np.uint64(NO_POINT)
        while left:
            count = min(left, WORD)
            digits, word_scale = _last_bytes(tile, start + left, count, zeros) ^ zeros, np.uint64(10**8)
            others = _not_digits(digits)
            if others:
                byte = _trailing_zeros(others) >> np.uint64(3)
                at = start + left + byte - WORD
                if places != NO_POINT or others & others - np.uint64(1) or tile[at] != POINT or end - start == 1:
                    return False
                after = _LAST_BYTES[WORD - np.uint64(1) - byte]  # the digits before the point move up into its place
                digits, word_scale = digits & after | digits << np.uint64(8) & ~after, np.uint64(10**7)
                places = end - at - np.uint64(1)
            value, scale, left = value + scale * _value_of(digits), scale * word_scale, left - count
        if end - start > MOST_DIGITS or np.int64(value) < 0:
            return False
        cells[row], decimals[row] = value, places if end > start else np.uint64(EMPTY)
    return True


@numba.njit(nogil=True)
def _read_codes(tile: np.ndarray, borders: np.ndarray, width: int, cells: np.ndarray) -> bool:
    """Whether every field fits a word. Line ends, which no field holds, fill the word up."""
    for row in range(len(cells)):
        start, end = _span(borders, row, width)
        if end - start > WORD:
            return False
        cells[row] = _last_bytes(tile, end, end - start, _EACH_BYTE * np.uint64(NEWLINE))
    return True


@numba.njit(nogil=True)
def _read_spans(borders: np.ndarray, width: int, offset: int, cells: np.ndarray) -> None:
    for row in range(len(cells)):
        start, end = _span(borders, row, width)
        cells[row] = np.int64(start) + offset << 32 | np.int64(end) + offset


@numba.njit(cache=True, nogil=True)
def _to_floats(cells: np.ndarray, decimals: np.ndarray) -> bool:
    """In place. False unless a float holds all the digits, since only then does dividing round as parsing does."""
    floats, bits = cells.view(np.float64), np.uint64(0)
    for row in range(len(cells)):
        bits |= cells[row]
        floats[row] = np.int64(cells[row]) / _POWERS[decimals[row] if decimals[row] < NO_POINT else np.uint8(0)]
    return bool(bits < 2**53)


@numba.njit(cache=True, nogil=True)
def _distinct(words: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The distinct words, or none if too many differ. `places` gets each row's place among them."""
    distinct, count = np.empty(1 << SLOT_BITS - 1, np.uint64), 0
    slots = np.zeros(1 << SLOT_BITS, np.uint32)  # 0, or 1 + a place in `distinct`
    for row in range(len(words)):
        slot = words[row] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - SLOT_BITS)  # Fibonacci hashing
        while slots[slot] and distinct[np.uint32(slots[slot] - 1)] != words[row]:
            slot = (slot + np.uint64(1)) % np.uint64(1 << SLOT_BITS)
        if not slots[slot]:
            if count == len(distinct):
                return distinct[:0]
            distinct[count] = words[row]
            count += 1
            slots[slot] = count
        places[row] = slots[slot] - 1
    return distinct[:count]


@numba.njit(cache=True, nogil=True)
def _texts(text: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of an Arrow array of strings."""
    starts, ends = spans >> np.uint64(32), spans & np.uint64(2**32 - 1)
    offsets = np.zeros(len(spans) + 1, np.int32)
    offsets[1:] = (ends - starts).cumsum()
    characters, filled = np.empty(offsets[-1], np.uint8), np.uint64(0)
    for row in range(len(spans)):
        for at in range(starts[row], ends[row]):
            characters[filled] = text[at]
            filled += np.uint64(1)
    return offsets, characters
