"""What a table may hold. Each limit lies well above real use, and docs/files.md states it."""

MB = 1 << 20

CELL_CHARS = 1_000_000
ROW_BYTES = 16 * MB
COLUMNS = 2_000
TITLE_ROWS = 50
JSON_CONTAINERS = 100_000
GZIP_RATIO = 300
GZIP_FREE_BYTES = 64 * MB
WORKBOOK_BYTES = 256 * MB
WORKBOOK_CELLS = 10_000_000
EARLY_VERDICT_ROWS = 10_000

BLOCK_BYTES = 4 * MB
BATCH_BYTES = 16 * MB

ROW_TOO_LARGE = f"is larger than {ROW_BYTES // MB} MB, the limit for one row. Shorten or remove it."
