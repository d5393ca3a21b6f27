"""Each file is read by a process of its own, whose peak memory is measured."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter
from tables_support import read, saved, workbook

from aes_triage.tables import limits, open_table

READER = """
import json, re, sys
from aes_triage import InputError
from aes_triage.tables import open_table
sound, problems, error = 0, [], None
try:
    for batch in open_table(sys.argv[1]).batches({"id": "id", "text": "text"}):
        sound += batch["text"].count()
        problems += batch.drop_nulls("problem").select("id", "problem").rows()
except InputError as refusal:
    error = str(refusal)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(json.dumps([sound, problems, error, peak]))
"""

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")


def measured(path, cap_mb=350):
    """The count of sound rows, the problem rows and the error."""
    result = subprocess.run([sys.executable, "-c", READER, path], capture_output=True, text=True, timeout=60)
    path.unlink()
    assert result.returncode == 0, result.stderr
    *outcome, peak = json.loads(result.stdout)
    assert peak < cap_mb
    return outcome


def repeated(path, start, piece, megabytes, end=b""):
    with path.open("wb") as file:
        file.write(start)
        file.writelines([piece * (limits.MB // len(piece))] * megabytes)
        file.write(end)
    return path


def test_the_limit_on_a_text_counts_characters(tmp_path):
    most = "あ" * limits.CELL_CHARS
    rows = read(saved(tmp_path, f"id,text\na,{most}\nb,{most}!\n"))
    assert rows[0] == ("a", most, None)
    assert rows[1][:2] == ("b", None)
    assert rows[1][2].startswith("row 3 has a cell of over 1,000,000 characters")


def test_batches_are_capped_in_bytes(tmp_path):
    table = open_table(saved(tmp_path, "id,text\n" + f"a,{'x' * 999_999}\n" * 20))
    assert [batch.height for batch in table.batches({"text": "text"})] == [16, 4]


@linux
@pytest.mark.parametrize(
    ("start", "piece", "end"),
    [
        (b"id,text\na,x\nb,", b"word ", b"\nc,x\n"),
        (b'id,text\na,x\nb,"', b'So, a ""long"" paragraph goes on and on for some time.\n', b'"\nc,x\n'),
        (b'{"id":"a","text":"x"}\n{"id":"b","text":"', b"word ", b'"}\n{"id":"c","text":"x"}'),
    ],
    ids=["csv", "quoted", "jsonl"],
)
def test_a_huge_row_costs_that_row_only(start, piece, end, tmp_path):
    sound, ((key, problem),), error = measured(repeated(tmp_path / "a", start, piece, 200, end))
    assert (sound, key, error) == (2, "b", None)
    assert "larger than 16 MB" in problem


@linux
@pytest.mark.parametrize(
    ("start", "piece", "megabytes", "cause"),
    [
        (b"id,text", b",", 20, "2,000 columns"),
        (b"id,text\n", b"1,2,3\n", 100, "mostly unreadable"),
        (b"id,text\n", b'x","y\n', 100, "mostly unreadable"),
        (b'{"id":1,"text":"x"}\n', b"{no\n", 100, "mostly unreadable"),
        (b'id,text\nAnn Lee,"Open\n', b"Bo Ray,Shut\n", 40, "quotation mark"),
    ],
    ids=["columns", "fields", "quotes", "jsonl", "open quote"],
)
def test_a_broken_file_is_refused_early(start, piece, megabytes, cause, tmp_path):
    sound, problems, error = measured(repeated(tmp_path / "a", start, piece, megabytes))
    assert cause in error
    assert sound + len(problems) < limits.EARLY_VERDICT_ROWS


@linux
def test_deep_or_crowded_json_costs_its_row(tmp_path):
    deep, crowded = "[" * 50_000 + "]" * 50_000, "[" + "{}," * 4_000_000 + "{}]"
    lines = [f'{{"id":"a","text":"x","more":{more}}}' for more in ("1", deep, crowded, "[[[1]]]")]
    sound, problems, _ = measured(saved(tmp_path, "\n".join(lines)))
    assert sound == 2
    assert [problem[:26] for _, problem in problems] == [f"line {n} has too many nested" for n in (2, 3)]


@linux
def test_many_rows_are_read_in_flat_memory(tmp_path):
    row = b'a,"' + b"Some words, and more. " * 60 + b'"\n'
    path = repeated(tmp_path / "a.csv", b"id,text\n", row, 400)
    assert measured(path, cap_mb=300) == [400 * (limits.MB // len(row)), [], None]


@linux
def test_blank_lines_under_a_wide_header_cost_nothing(tmp_path):
    path = repeated(tmp_path / "a.csv", b"id,text" + b",x" * 150 + b"\n", b"\n", 30, b"a,b\n")
    assert measured(path) == [1, [], None]


@linux
def test_a_gzip_bomb_is_refused(tmp_path):
    path = saved(tmp_path, gzip.compress(b"id,text\na,") + gzip.compress(b"x" * 10_000_000) * 1000)
    assert "300 times its size" in measured(path)[2]


@linux
@pytest.mark.parametrize("bomb", ["far cell", "shared string", "packed"])
def test_a_workbook_bomb_is_refused(bomb, tmp_path):
    path = tmp_path / "a.xlsx"
    if bomb == "far cell":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["id", "text"])
            sheet.write("XFD20000", "x")
    elif bomb == "shared string":
        workbook(path, Answers=[["id", "text"], *[["x" * 32_000] * 20] * 1000])
    else:
        workbook(path, Answers=[["id", "text"]])
        with (
            zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("xl/worksheets/sheet2.xml", "w") as part,
        ):
            part.writelines([b" " * limits.MB] * 260)
    assert "limits for a workbook" in measured(path)[2]


def test_importing_tables_loads_no_reader_that_may_not_be_needed():
    code = "import sys, aes_triage.tables; print({'numpy', 'msgspec', 'python_calamine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
