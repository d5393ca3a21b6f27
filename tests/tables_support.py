from pathlib import Path

import polars as pl
import xlsxwriter

from aes_triage.tables import open_table

CASES = Path(__file__).parent / "cases"


def read(source, roles=("id", "text"), **options):
    """Every row as (the roles' cells..., problem)."""
    table = open_table(source, **options)
    batches = table.batches({role: table.find(role, required=True) for role in roles})
    return [row for batch in batches for row in batch.drop("line").rows()]


def saved(folder, content, name="answers.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def headed(*names):
    return open_table(pl.DataFrame({name: ["1"] for name in names}))
