"""Sizes past which the readers refuse a file before allocating for it."""

# A compressed file or archive may unpack to MAX_EXPANSION times its size, and always to
# FREE_UNPACKED_BYTES. Label tables compress 3 to 50 times; a run of one byte, 1,000 times.
MAX_EXPANSION = 200
FREE_UNPACKED_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_ARCHIVE_ENTRIES = 1_000_000

MAX_COLUMNS = 100_000
# Rows times columns, blank cells included.
MAX_TABLE_CELLS = 2_000_000_000
# A sheet, and a table that Python has to fill out with blanks, cost more per cell.
MAX_SHEET_CELLS = 50_000_000
# Past this many, a sheet must also have a filled cell in every thousand.
MAX_EMPTY_SHEET_CELLS = 10_000_000
MAX_PADDING_CELLS = 200_000_000
# A table of counts is spread out to a row for each vote.
MAX_COUNTED_VOTES = 50_000_000
