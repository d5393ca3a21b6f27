"""Running under cron: crashes, locks, inboxes, exit codes, and no network."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from runs_support import contents, essays, model, score, started, wait_for_chunks

import aes_triage
from aes_triage import InputError
from aes_triage.files import checksum

RESULTS = ("scores.csv", "review.csv", "report.json")


@pytest.fixture
def command(tmp_path):
    essays(1500).write_csv(tmp_path / "essays.csv")
    return (
        "score",
        tmp_path / "essays.csv",
        "--model",
        model(),
        "--chunk-rows",
        25,
        "--out",
        tmp_path / "run",
    )


def assert_as_unbroken(tmp_path, **options):
    unbroken = score(tmp_path / "essays.csv", tmp_path / "unbroken", **options)
    for name in RESULTS:
        assert (tmp_path / "run" / name).read_bytes() == (unbroken.folder / name).read_bytes()


@pytest.mark.parametrize(("kill", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_a_killed_run_resumes_and_its_lock_does_not_block(cli, tmp_path, command, kill, code):
    with started(*command) as process:
        first = wait_for_chunks(tmp_path / "run", 3, process)[0]
        process.send_signal(kill)
        assert process.wait() == code
    written = first.stat().st_mtime_ns
    assert not (tmp_path / "run").exists()
    assert "Resuming" in cli(*command).stderr
    assert (tmp_path / "run" / "kept" / "chunks" / first.name).stat().st_mtime_ns == written
    assert_as_unbroken(tmp_path)


def test_two_runs_cannot_write_one_folder_and_chunks_of_two_inputs_never_mix(cli, tmp_path, command):
    with started(*command) as process:
        wait_for_chunks(tmp_path / "run", 3, process)
        process.send_signal(signal.SIGSTOP)
        assert "Another run" in cli(*command, code=3).stderr
    essays(1500, seed=2).write_csv(tmp_path / "essays.csv")
    score(tmp_path / "essays.csv", tmp_path / "run", chunk_rows=25)
    assert_as_unbroken(tmp_path)


def test_an_input_that_is_still_being_written_is_refused(tmp_path, command):
    with started(*command) as process:
        wait_for_chunks(tmp_path / "run", 1, process)
        with (tmp_path / "essays.csv").open("a") as file:
            file.write("late,rivers,More text.,1\n")
        assert process.wait() == 2
    assert not (tmp_path / "run").exists()


def test_a_full_disk_costs_one_line_and_nothing_else(cli, tmp_path, command):
    """A cap on the size of a file makes writes fail as a full disk does. This one is met at review.csv."""
    cap, command = next(model().glob("*/held_out.parquet")).stat().st_size, (*command, "--audit", "100%")

    def capped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (cap, cap))

    failed = cli(*command, "--quiet", code=1, preexec_fn=capped)
    assert "Free some space" in failed.stderr and failed.stderr.count("\n") == 1
    assert not (tmp_path / "run").exists()
    assert "60 chunks already scored" in cli(*command).stderr
    assert_as_unbroken(tmp_path, audit="100%")
    cli("triage", "run", "--defer-below", 0.99, code=1, preexec_fn=capped)
    assert not (tmp_path / "run" / "report.json").exists()
    with pytest.raises(InputError, match=r"unfinished.*--defer-below 0\.99"):
        aes_triage.merge(tmp_path / "run")
    assert aes_triage.triage(tmp_path / "run", defer_below=0.99).report["items"] == 1500


def test_kills_at_random_moments_lose_and_repeat_no_row(tmp_path):
    essays(200).write_csv(tmp_path / "essays.csv")
    options = [
        "--data",
        tmp_path / "essays.csv",
        "--model",
        model(),
        "--rows",
        3000,
        "--kills",
        4,
        "--chunk-rows",
        50,
    ]
    command = [sys.executable, "-m", "benchmarks.faults", *map(str, options)]
    result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    assert result["kills"] == 4 and result["finished_runs"] > 0 == result["runs_that_differ"]


def test_a_finished_run_is_not_redone_and_a_changed_one_is_kept(tmp_path):
    path, other = tmp_path / "essays.csv", shutil.copytree(model("halves"), tmp_path / "model")
    essays(20, ("rivers",)).drop("score").write_csv(path)
    run = score(path, tmp_path / "run")
    record = json.loads((run.folder / "run.json").read_text())
    assert record["reading"]["checksum"] == checksum(path)
    assert record["model"]["checksum"] == checksum(model() / "manifest.json")
    assert (record["version"], record["device"]) == (aes_triage.__version__, "cpu")
    (run.folder / "review.csv").write_text("a reviewer's work")
    first = contents(run.folder)
    os.utime(path, (0, 0))
    score(path, run.folder, defer_below=0.6, tolerance=None)
    assert contents(run.folder) == first
    score(path, run.folder, defer_below=0.7)
    aes_triage.score(path, model=other, out=run.folder, defer_below=0.7)
    essays(21, ("rivers",)).drop("score").write_csv(path)
    assert aes_triage.score(path, model=other, out=run.folder, defer_below=0.7).report["items"] == 21
    earlier = sorted(tmp_path.glob("run.2*"))
    assert len(earlier) == 3 and contents(earlier[0]) == first


def test_an_inbox_has_only_its_new_files_scored(cli, tmp_path):
    inbox, out = tmp_path / "inbox", tmp_path / "results"
    inbox.mkdir()
    assert score(inbox, out) == []
    essays(10).write_csv(inbox / "monday.csv")
    (inbox / ".upload.csv").write_text("half a fi")
    (monday,) = score(inbox, out)
    aes_triage.triage(monday, defer_below=0.9)
    before = contents(monday.folder)
    essays(11).write_ndjson(inbox / "monday.jsonl")
    (inbox / "broken.csv").write_text("no,usable\ncolumns,here\n")
    result = cli("score", "inbox", "--model", model(), "--out", "results", "--json", code=2)
    assert [(run["folder"], run["items"]) for run in map(json.loads, result.stdout.splitlines())] == [
        ("results/monday.jsonl.triage", 11)
    ]
    assert "broken.csv has no text column" in result.stderr
    (inbox / "broken.csv").unlink()
    assert score(inbox, out) == [] and contents(monday.folder) == before


def test_inputs_of_one_name_get_a_folder_each(tmp_path):
    paths = [tmp_path / name / "essays.csv" for name in "abc"]
    for count, path in enumerate(paths, 1):
        path.parent.mkdir()
        essays(count).write_csv(path)
    runs = score(paths, tmp_path / "results")
    assert [run.report["items"] for run in runs] == [1, 2, 3]
    assert [run.folder for run in score(paths[::-1], tmp_path / "results")] == [
        run.folder for run in runs[::-1]
    ]
    assert score(paths[1], tmp_path / "results").folder == runs[1].folder
    assert len(list((tmp_path / "results").glob("[!.]*"))) == 3


def test_the_gate_fails_the_command_but_keeps_the_results(cli, tmp_path):
    essays(50).write_csv(tmp_path / "essays.csv")
    result = cli(
        "score",
        "essays.csv",
        "--model",
        model(),
        "--defer-below",
        0.99,
        "--max-deferred",
        "20%",
        "-q",
        code=4,
    )
    assert "--max-deferred" in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert (tmp_path / "essays.triage" / "scores.csv").exists()
    assert not aes_triage.triage(tmp_path / "essays.triage", max_deferred=0.9).report["failed_gates"]


WATCHED = """
import atexit, os, sys
from aes_triage.cli import main

def report():
    paths = [f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd") if int(fd) > 2]
    links = [os.readlink(path) for path in paths if os.path.exists(path)]
    seen.extend(link for link in links if link.startswith("socket:"))
    print("sockets", seen, "heavy", sorted(HEAVY & sys.modules.keys()))

HEAVY = {"torch", "transformers", "scipy.stats", "pandas", "sklearn", "onnx", "dask", "aes_triage.cli.train"}
seen = []
NETWORK = {"socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"}
sys.addaudithook(lambda event, _: event in NETWORK and seen.append(event))
atexit.register(report)
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_scoring_opens_no_socket_and_imports_nothing_heavy(tmp_path):
    """The hook sees Python's sockets as they are made, and /proc those that native code holds."""
    essays(10).write_csv(tmp_path / "essays.csv")
    command = [
        sys.executable,
        "-c",
        WATCHED,
        "score",
        "essays.csv",
        "--model",
        model(),
        "--max-error",
        "0.3",
        "-q",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("sockets [] heavy []\n", "")
