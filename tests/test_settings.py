"""Options from the environment and from a TOML file, and what else every command shares."""

import json
import os
import pty
import subprocess
import sys

import pytest
from runs_support import essays, model

import aes_triage


def test_the_command_line_beats_the_environment_which_beats_the_file(cli, tmp_path):
    essays(6).write_csv(tmp_path / "essays.csv")
    (tmp_path / "aes.toml").write_text(
        f"model = '{model()}'\nseed = 1\naudit = 1\nepochs = 2\njson = true\nquiet = true\n"
        "[score]\nseed = 2\ndefer-below = 0.9\nmax_deferred = 1\ntolerance = "
        "{ rivers = 1 }\n[merge]\nreplace = true"
    )
    environment = os.environ | {
        "AES_TRIAGE_CONFIG": "aes.toml",
        "AES_TRIAGE_AUDIT": "2",
        "AES_TRIAGE_SCORE_AUDIT": "3",
    }
    result = cli("score", "essays.csv", "--review-budget", 4, env=environment)
    wanted = "--review-budget 4 --tolerance rivers=1 --audit 3 --seed 2 --max-deferred 1.0"
    assert " ".join(json.loads(result.stdout)["policy"]["options"]) == wanted and not result.stderr
    result = cli("triage", "essays.triage", env=environment)
    assert " ".join(json.loads(result.stdout)["policy"]["options"]) == "--defer-below 0.6 --audit 2 --seed 1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defer_belwo = 0.9", "defer_belwo"),
        ("[merge]\nseed = 1", '"seed" is no option'),
        ("model = ", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, tmp_path, text, message):
    (tmp_path / "aes.toml").write_text(text + "\n")
    result = cli("merge", "run", "--config", "aes.toml", code=2)
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_version_and_help(cli):
    assert cli("--version").stdout == f"aes-triage {aes_triage.__version__}\n"
    listing = cli("--help").stdout
    assert all(name in listing for name in aes_triage.COMMANDS)


def test_names_stay_text_and_bars_show_only_on_a_terminal(cli, tmp_path):
    name = "[red]a\x1b[2J.csv"
    essays(6).write_csv(tmp_path / name)
    result = cli("score", name, "--model", model(), "--out", "piped")
    assert r"[red]a\x1b[2J.csv" in result.stdout and "\x1b" not in result.stdout + result.stderr
    assert "━" not in result.stderr
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "aes_triage", "score", name, "--model", model(), "--out", "shown"]
    subprocess.run(
        command,
        cwd=tmp_path,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = os.read(screen, 1 << 16).decode(errors="replace")
    assert "━" in shown and "\x1b[2J" not in shown
