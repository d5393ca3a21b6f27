"""What Dask costs: one job on all cores of this machine, without it and with a worker for each core."""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from aes_triage.cores import available_cores
from aes_triage.files import checksum
from aes_triage.inference.sessions import describe_device
from benchmarks.commands import SAMPLES, dask_cluster, resample, score_command, timed


def compare(data: Path, model: str, repeats: int) -> dict[str, object]:
    """Whole commands are timed, in turns. The cluster is already up, and shares the client's cores."""
    seconds: dict[str, list[float]] = {"local": [], "cluster": []}
    outputs, out = set(), data.with_name("run")
    with dask_cluster(data.parent, available_cores()) as (address, _):
        for _ in range(repeats):
            for name, options in (("local", ()), ("cluster", ("--scheduler", address))):
                seconds[name].append(timed(score_command(data, model, out, "--device", "cpu", *options)))
                outputs.add(checksum(out / "scores.csv"))
                shutil.rmtree(out)
    overhead = statistics.median(seconds["cluster"]) / statistics.median(seconds["local"]) - 1
    return {"seconds": seconds, "overhead": overhead, "same_scores": len(outputs) == 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SAMPLES, help="answers to draw from")
    parser.add_argument("--model", default="sample")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = compare(
            resample(given.data, given.rows, Path(folder) / "answers.csv"), given.model, given.repeats
        )
    setting = {"rows": given.rows, "hardware": describe_device("cpu"), "cores": available_cores()}
    print(json.dumps(setting | result, indent=1))
    raise SystemExit(0 if result["same_scores"] else 1)


if __name__ == "__main__":
    main()
