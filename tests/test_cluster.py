"""`score --scheduler` on a real scheduler and workers."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from runs_support import essays, model, score, started, wait_for_chunks

import aes_triage
from aes_triage import InputError

pytest.importorskip("distributed")
sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.commands import dask_cluster

IMPATIENT = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(tmp_path):
    data, out = tmp_path / "essays.csv", tmp_path / "run"
    essays(1500).write_csv(data)
    local = score(data, tmp_path / "local")
    copy = shutil.copytree(model(), tmp_path / "workers-copy")
    with dask_cluster(tmp_path, 2, AES_TRIAGE_WORKER_MODEL=str(copy)) as (address, workers):
        with started(
            "score", data, "--model", model(), "--out", out, "--scheduler", address, "--chunk-rows", 25
        ) as run:
            wait_for_chunks(out, 10, run)
            workers[0].send_signal(signal.SIGKILL)
            assert not out.exists()
            assert run.wait(120) == 0
        with pytest.raises(InputError, match="A worker does not find this model"):
            aes_triage.score(
                data, model=model("halves"), out=tmp_path / "other", ignore_scores=True, scheduler=address
            )
    for name in ("scores.csv", "review.csv"):
        assert (out / name).read_bytes() == (local.folder / name).read_bytes()
    assert "2 Dask workers" in (out / "report.json").read_text()


def test_a_lost_scheduler_ends_the_command_and_the_run_resumes_without_it(cli, tmp_path):
    data, out = tmp_path / "essays.csv", tmp_path / "run"
    essays(1500).write_csv(data)
    command = ("score", data, "--model", model(), "--out", out, "--chunk-rows", 25)
    with ExitStack() as stack:
        with dask_cluster(tmp_path, 1) as (address, _):
            run = stack.enter_context(
                started(*command, "--scheduler", address, stderr=subprocess.PIPE, env=IMPATIENT)
            )
            wait_for_chunks(out, 3, run)
        message = run.communicate(timeout=120)[1].decode()
    assert run.returncode == 1 and address in message and message.count("\n") == 1, message
    assert "Resuming" in cli(*command).stderr
    assert (out / "scores.csv").read_bytes() == score(data, tmp_path / "local").scores_path.read_bytes()
