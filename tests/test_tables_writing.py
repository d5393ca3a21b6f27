import csv
import random

import polars as pl
import pytest
from tables_support import read

from aes_triage import InputError
from aes_triage.tables import write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "＝1+1", "-1+1", '=HYPERLINK("x",\n"y")']
HARMLESS = ["-5", "+4412", "007", "-0.5", "1e5", "a=b", "'quoted", "'-5", "日本語"]


def cells(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_no_cell_or_header_runs_as_a_formula(tmp_path):
    values = FORMULAS + HARMLESS
    frame = pl.DataFrame({"id": values, "=name": pl.Series(values, dtype=pl.Categorical), "^n.*$": -2.5})
    write_table([frame], tmp_path / "out.csv", exact=["id"])
    expected = ["'" + value for value in FORMULAS] + HARMLESS
    assert cells(tmp_path / "out.csv") == [["id", "'=name", "^n.*$"], *([v, v, "-2.5"] for v in expected)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_ids_come_back_exactly(suffix, tmp_path):
    draw = random.Random(0)
    ids = (
        FORMULAS + HARMLESS + ["".join(draw.choices("'=-+@ 1a,\"", k=draw.randint(1, 5))) for _ in range(500)]
    )
    path = tmp_path / f"final.{suffix}"
    write_table([pl.DataFrame({"id": ids, "final_score": 1, "source": "human"})], path, exact=["id"])
    assert [key for key, _ in read(path, ["id"])] == ids


def test_an_apostrophe_in_a_users_file_is_theirs(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n'=1,'-so it goes\n")
    assert read(tmp_path / "a.csv") == [("'=1", "'-so it goes", None)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_bytes_do_not_depend_on_the_frames(suffix, tmp_path):
    number = pl.int_range(140_000, eager=True)
    frame = pl.DataFrame({"id": number.cast(pl.String), "confidence": (number / 7).cast(pl.Float32)})
    write_table([frame], tmp_path / f"one.{suffix}")
    write_table([frame.clear(), *frame.iter_slices(9_001)], tmp_path / f"many.{suffix}")
    assert (tmp_path / f"one.{suffix}").read_bytes() == (tmp_path / f"many.{suffix}").read_bytes()
    assert len(read(tmp_path / f"many.{suffix}", ["id"])) == frame.height


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_failure_midway_leaves_the_old_file(suffix, tmp_path):
    def frames():
        yield pl.DataFrame({"id": ["a"]})
        raise InputError("midway")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="midway"):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_empty_table_keeps_its_header(tmp_path):
    empty = pl.DataFrame(schema={"id": pl.String, "text": pl.String})
    for name in ("out.csv", "out.parquet"):
        write_table([empty], tmp_path / name)
        assert read(tmp_path / name) == []
