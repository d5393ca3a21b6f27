import subprocess
import sys

import pytest


@pytest.fixture
def cli(tmp_path):
    """Run the real command line in the test's folder and check its exit code."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "aes_triage", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", **options)
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run
