import csv
import gzip
import io
import json
import random
import sys
import tempfile

import polars as pl
import pytest
from tables_support import CASES, headed, read, saved, workbook

from aes_triage import InputError
from aes_triage.tables import limits, open_table, parse_numbers

CLEAN = [
    ("007", "The library should stay open later, because many students work until six.", None),
    ("7", "N/A", None),
    ("1.10", "She wrote “café” twice; it’s spelled right, isn’t it?\nA second line follows.", None),
    ("12345678901234567890", "=SUM(A1:A9) is what I typed, and <script>alert(1)</script> too.", None),
]
TWO = [("a", "One, two.", None), ("b", "Three.", None)]


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "excel-utf8.csv",
        "excel-semicolon.csv",
        "excel-unicode.txt",
        "title-rows.csv",
        "bom.jsonl",
    ],
)
def test_cases_read_like_the_clean_file(name, tmp_path):
    assert read(CASES / name) == CLEAN
    assert read(saved(tmp_path, gzip.compress((CASES / name).read_bytes()), "[packed]*.gz")) == CLEAN


def test_other_encodings_must_be_named(tmp_path):
    with pytest.raises(InputError, match=r"line 4: .*encoding.*--encoding"):
        read(CASES / "excel-ansi.csv")
    assert read(CASES / "excel-ansi.csv", encoding="cp1252") == CLEAN
    japanese = saved(tmp_path, "id,text\n1,①表の答え\n".encode("cp932"))
    assert (
        read(japanese, encoding="shift_jis") == read(japanese, encoding="cp932") == [("1", "①表の答え", None)]
    )
    with pytest.raises(InputError, match="unknown"):
        read(japanese, encoding="zip")


def test_stray_quote_case_keeps_three_rows():
    assert read(CASES / "stray-quote.tsv") == [
        ("a", '"Practice matters, the coach said.', None),
        ("b", "The second answer is whole.", None),
        ("c", 'The third ends on a quote."', None),
    ]


def test_extra_field_case_never_gives_half_an_essay():
    first, (key, text, problem) = read(CASES / "extra-field.csv")
    assert (first, key, text) == (("a", "Short and fine.", None), "b", None)
    assert problem.startswith("line 3 has 3 fields")
    with pytest.raises(InputError, match=r"extra-field.csv: line 3"):
        open_table(CASES / "extra-field.csv").read({"text": "text"})


def test_odd_rows_case():
    ids, texts, problems = zip(*read(CASES / "odd-rows.jsonl"), strict=True)
    assert ids == tuple("abcdefa")
    assert texts[:5] == ("One line\u2028with a line separator inside.", None, None, "42", None)
    assert texts[5] == "Half an emoji \ufffd and a NUL \0 here."
    assert [problem[:7] for problem in problems if problem] == [problems[4][:7]] == ["line 5 "]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\ra,"One, two."\rb,Three.',
        'id,text\r\r\na,"One, two."\r\r\nb,Three.\r\r\n\x1a',
        "sep=|\nid|text\na|One, two.\nb|Three.\n",
        "\n\nEssay;;\nTeacher;Ms Oak;\n;;\n;ID;Full Text\n;a;One, two.\n;;\n;b;Three.\n",
        'id, text\na, "One, two."\nb, Three.\n',
        'id,text,,\na,"One, two.",,\nb,Three.\n',
        'id,text,note\na,"One, two.",x,\nb,Three.,,\n',
        'id,text\na,"One, two."\n\ufeffid,text\nb,Three.\n',
        '```csv\nid,text\na,"One, two."\nb,Three.\n```\n',
        '# export\n{"id":"a","text":"One, two."},\n\n{"ID":"b","Text":"Three."}',
    ],
)
def test_ways_of_saving(content, tmp_path):
    assert read(saved(tmp_path, content, "answers.txt")) == TWO


def test_a_single_column_keeps_its_commas(tmp_path):
    path = saved(tmp_path, 'text\nOne, two.\n"Three; ""four"""\nanswer\n')
    assert read(path, ["text"]) == [("One, two.", None), ('Three; "four"', None), ("answer", None)]


def test_a_value_is_not_taken_for_the_header(tmp_path):
    path = saved(tmp_path, "pupil,body,kind\n1,Yes,poem\n2,No,essay\n3,Maybe,poem\n")
    assert open_table(path).columns == ["pupil", "body", "kind"]
    path = saved(tmp_path, "Class,7b\npupil,body\n1,Yes\n")
    assert open_table(path, expect=["pupil", "body"]).columns == ["pupil", "body"]


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ('s1,"Never closed,1\n', 3),
        ('s1,"He said "no" to me.\nWell, then\nthe end.",1\n', 3),
        ("s1,A comma, unquoted,\n", 3),
        ("Only a text here.,1\n", 3),
        ("Total,,3\n", 3),
    ],
)
def test_a_broken_row_costs_that_row_only(rows, line, tmp_path):
    found = read(saved(tmp_path, f'id,text,score\ns0,First.,1\n{rows}s2,"Last, at last.",2\n'))
    assert (found[0], *found[2:]) == (("s0", "First.", None), ("s2", "Last, at last.", None))
    assert found[1][1] is None
    assert found[1][2].split()[1] == str(line)


@pytest.mark.parametrize(
    "content",
    [
        "id,text\na,Fine.\nb,First half\nsecond half.\nc,Fine.\nd,Fine.\n",
        "id,text,score\na,Fine.,1\nb,First half\nsecond half.,2\nc,Fine.,1\nd,Fine.,1\n",
        "id,text,\na,Fine.,\nb,First half, second half.\nc,Fine.,\nd,Fine.,\n",
    ],
)
def test_half_a_text_is_never_a_sound_row(content, tmp_path):
    assert [key for key, _, problem in read(saved(tmp_path, content)) if not problem] == ["a", "c", "d"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("ids", [("s9", "s10", "s11"), ("Ann Lee", "Bo Ray", "Cy Fox")])
def test_two_stray_quotes_never_merge_rows_in_silence(separator, ids, tmp_path):
    rows = [
        ("id", "text"),
        *zip(ids, ['"Opens here', "Whole", 'closes here"'], strict=True),
        ("z", "Z"),
        ("y", "Y"),
    ]
    found = read(saved(tmp_path, "\n".join(map(separator.join, rows))))
    assert "\n" not in (found[0][1] or "")
    assert len(found) == 5 or found[0][2].startswith("line 2 ")


@pytest.mark.parametrize(
    "text",
    [
        "Dear editor\nSincerely,Bob",
        "Why?\nWell, why not.\nSo, yes.",
        "Many came.\n1,000 left.",
        "A\n\tIndented.",
    ],
)
@pytest.mark.parametrize("separator", [",", "\t"])
def test_paragraphs_are_not_taken_for_rows(text, separator, tmp_path):
    assert read(saved(tmp_path, f'id{separator}text\n17{separator}"{text}"\n')) == [("17", text, None)]


def test_a_file_shaped_like_the_original_asap(tmp_path):
    content = (
        b"essay_id\tessay_set\tessay\trater1_domain1\trater3_domain1\tdomain1_score\r\n"
        b'10533\t4\t"It\x92s ""so"", yes\x9d"\t1\t\t1\r\n'
        b'10534\t4\t"When they come back\t2\t\t2\r\n'
        b"10535\t4\tPlain\t3\t\t3\r\n"
        b'10536\t4\t"""Spring"", she said"\t0\t\t0\r\n'
    )
    assert read(saved(tmp_path, content, "a.tsv"), ["id", "text", "score"], encoding="cp1252") == [
        ("10533", 'It’s "so", yes\ufffd', "1", None),
        ("10534", '"When they come back', "2", None),
        ("10535", "Plain", "3", None),
        ("10536", '"Spring", she said', "0", None),
    ]


def test_lines_are_spreadsheet_rows_and_problems_name_editor_lines(tmp_path):
    table = open_table(saved(tmp_path, 'Title\n\nid,text\na,"One\ntwo"\n\nb,x,y\nc,z\n'))
    (batch,) = table.batches({"id": "id", "none": None})
    assert batch["line"].to_list() == [4, 6, 7]
    assert batch["problem"][1].startswith("line 7 ")
    assert batch["none"].to_list() == [None] * 3
    assert table.where(6).endswith("answers.csv, row 6")


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_is_read_back_at_any_block_size(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    pieces = ["word", " ", ", ", '"', '""', "\nNext ", "\n\n", "; ", "答え", "😀", "\0", "\\", "#", "'"]
    rows = [(f"s{n}", "A" + "".join(draw.choices(pieces, k=draw.randrange(30))), "1") for n in range(120)]
    broken = draw.sample(range(len(rows)), seed % 3)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=",;\t"[seed // 4], quoting=seed % 2)
    writer.writerow(["id", "text", "score"])
    for number, row in enumerate(rows):
        writer.writerow([*row, "extra"] if number in broken else row)
        file.write("\r\n" * (draw.random() < 0.05))
    path = saved(tmp_path, file.getvalue())
    table, columns = open_table(path), {"id": "id", "text": "text"}
    whole = list(table.batches(columns, rows=50))
    assert [batch.height for batch in whole] == [50, 50, 20]
    assert pl.concat(whole).select("id", "text").rows() == [
        (key, None if number in broken else text) for number, (key, text, _) in enumerate(rows)
    ]
    monkeypatch.setattr(limits, "BLOCK_BYTES", draw.randrange(50, 900))
    assert [batch.rows() for batch in table.batches(columns, rows=50)] == [batch.rows() for batch in whole]


@pytest.mark.parametrize("name", ["clean.csv", "bom.jsonl", "excel-unicode.txt", "parquet", "xlsx"])
def test_damaged_files_are_read_or_refused_but_never_crash(name, tmp_path):
    path, draw = tmp_path / "sound", random.Random(0)
    if name == "parquet":
        pl.DataFrame(CLEAN, schema=["id", "text", "x"], orient="row").write_parquet(path)
    elif name == "xlsx":
        workbook(path, Answers=[("id", "text"), *CLEAN])
    else:
        path = CASES / name
    sound = path.read_bytes()
    for _ in range(60):
        at = draw.randrange(len(sound))
        damaged = sound[:at] + draw.choice([b'"', b",", b"\n", b"\0", b"{", b"\xff"]) + sound[at + 1 :]
        try:
            read(saved(tmp_path, damaged[: draw.choice([at, None, None])]))
        except InputError as error:
            assert "\n" not in str(error)
            assert "students" not in str(error)


def test_json_numbers_stay_as_typed_and_late_keys_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 200)
    ids = ["1.10", "1e3", "123456789012345678901234567890", "7", "-5", "true"]
    lines = ['{"id":1,"text":"x"}'] * 50 + [f'{{"id":{key},"text":"x"}}' for key in ids]
    path = saved(tmp_path, "\n".join([*lines, '{"text":["x"],"prompt":2,"meta":{"a":[1]}}']))
    rows = read(path, ["id", "prompt", "text"])
    assert [row[0] for row in rows[50:56]] == ids
    assert rows[56][:3] == (None, "2", None)
    assert rows[56][3].startswith("line 57 has a list")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_jsonl_of_many_blocks_in_any_encoding(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 200)
    path = saved(tmp_path, ('{"id": 1, "text": "café"}\r\n' * 99).encode(encoding))
    assert read(path, encoding="cp1252") == [("1", "café", None)] * 99


def test_workbooks(tmp_path):
    rows = [
        ["Spring test"],
        [],
        ["", "ID ", "Essay", "score"],
        ["", 7, "A\r\nB", 0.1 + 0.2],
        [],
        ["", "007", 42, 3],
    ]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Answers=rows)
    assert read(path, ["id", "text", "score"]) == [("7", "A\nB", "0.3", None), ("007", "42", "3", None)]
    assert open_table(path).read({"id": "ID"})["line"].to_list() == [4, 6]
    with pytest.raises(InputError, match=r'more than one sheet: "One", "Two"'):
        read(workbook(path, One=rows, Two=[["id", "text"], [1, "x"]]))


def test_a_folder_of_texts(tmp_path):
    saved(tmp_path, "Two.\r\nMore.\r\n".encode("utf-16"), "b.TXT")
    saved(tmp_path, "One.", "a.txt")
    saved(tmp_path, b"caf\xe9", "c.txt")
    saved(tmp_path, b"\xff", "._a.txt")
    rows, before = read(tmp_path), open_table(tmp_path).checksum()
    assert rows[:2] == [("a.txt", "One.", None), ("b.TXT", "Two.\nMore.", None)]
    assert [(key, text, "--encoding" in problem) for key, text, problem in rows[2:]] == [
        ("c.txt", None, True)
    ]
    saved(tmp_path, "One!", "a.txt")
    assert open_table(tmp_path).checksum() != before


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "excel"])
def test_standard_input_can_be_read_again_and_leaves_nothing(form, tmp_path, monkeypatch):
    file = io.BytesIO()
    getattr(pl.DataFrame({"id": ["007"], "text": ["Hello."]}), f"write_{form}")(file)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    table = open_table("-")
    assert table.read({"id": "id"}).rows()[0][0] == table.read({"id": "id"})["id"][0] == "007"
    assert (table.path, list(tmp_path.iterdir())) == (None, [])
    assert table.checksum() == open_table(saved(tmp_path, file.getvalue())).checksum()


def test_typed_columns_become_text(tmp_path):
    frame = pl.DataFrame({"id": [7.0, float("nan"), 2.5], "text": ["a", "", None], "label": [[1], [2], []]})
    frame.write_parquet(tmp_path / "[a].parquet")
    for source in (frame, tmp_path / "[a].parquet"):
        assert read(source) == [("7", "a", None), (None, None, None), ("2.5", None, None)]
        with pytest.raises(InputError, match='"label" is of type List'):
            read(source, ["label"])
    halves = pl.concat([frame.head(1), frame.tail(2)], rechunk=False)
    assert (
        open_table(frame).checksum()
        == open_table(halves).checksum()
        != open_table(frame.reverse()).checksum()
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n\n,,\n", "is empty"),
        (b"id,text\n1,a,b\n2,a,b\n3,c\n", r"mostly unreadable \(2 of 3 rows\): line 2"),
        (b'{"id":1,"text":"a"}\n{"te\n{"te\n', "mostly unreadable.*line 2"),
        (json.dumps([{"text": "a"}], indent=1), "one JSON document"),
        (gzip.compress(b"id,text\n1,a\n")[:-6], "cut-off or damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "damaged .xlsx"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("id,text\n1,a\n".encode("utf-16-le"), "--encoding"),
        (b"id,text,text\n1,a,b\n", r'"text \(1\)", "text \(2\)". Choose with --text-column'),
        (b"id,Essay,answer\n1,a,b\n", '"Essay", "answer"'),
        (b"id,My own words are private to me\n", r'no text column.*"id", \(a long text\).*--text-column'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, content))


def test_a_missing_file_or_folder_of_texts(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_table(tmp_path / "none.csv")
    with pytest.raises(InputError, match=r"without \.txt files"):
        open_table(tmp_path)


def test_finding_columns(tmp_path):
    table = headed("Essay ID", "ESSAY_SET", "human_score", "Body")
    assert [table.find(role) for role in ("id", "prompt", "score", "text")] == [*table.columns[:3], None]
    assert table.find("text", " body") == "Body"
    with pytest.raises(InputError, match=r'no column "bdy".*--text-column'):
        table.find("text", "bdy")
    twice = open_table(saved(tmp_path, "text,text\na,b\n"))
    assert twice.read({"text": twice.find("text", "text (2)")})["text"].to_list() == ["b"]


def test_our_own_score_is_never_a_persons():
    scores = ("id", "score", "expected_score", "confidence", "decision")
    assert (headed(*scores).find("score"), headed(*scores).find("predicted")) == (None, "score")
    assert headed(*scores, "human_score").find("score") == "human_score"
    for names, ours in ((scores, "score"), (("id", "final_score", "source"), "final_score")):
        with pytest.raises(InputError, match="not a person's"):
            headed(*names).find("score", ours)


def test_numbers_as_people_type_them():
    typed = ["7", " 7,5 ", "７．５", "−2", "\xa03", "0,125", "1,000", "nan", "inf", "1,2,3", "n/a", None]
    assert parse_numbers(pl.Series(typed)).to_list() == [7, 7.5, 7.5, -2, 3, 0.125, *[None] * 6]
    assert parse_numbers(pl.Series([1, None])).to_list() == [1.0, None]


def test_ids_and_prompts_are_found_under_the_names_that_people_give_them():
    def found(*names, expect=()):
        table = open_table(pl.DataFrame({name: ["x"] for name in names}), expect=expect)
        return table.find("id"), table.find("prompt")

    assert found("Student ID", "Question", "Answer") == ("Student ID", "Question")
    assert found("Candidate No.", "Question", "QuestionID", "text") == ("Candidate No.", "QuestionID")
    assert found("student_id", "id", "question", "prompt", "text") == ("id", "prompt")
    assert found("student_id", "Question", expect=["question", "student_id"]) == (None, None)
