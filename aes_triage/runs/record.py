"""`run.json`: what a run was made from, and whether it is finished."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from aes_triage import __version__
from aes_triage.decisions.policy import Policy
from aes_triage.errors import InputError
from aes_triage.files import whole_file
from aes_triage.inference.model import Prompt
from aes_triage.scale import Scale

FORMAT = 1
RECORD = "run.json"


@dataclass(frozen=True)
class Reading:
    """How the input was read. The same reading of the same content gives the same rows."""

    checksum: str
    encoding: str | None
    columns: dict[str, str | None]
    """The input's column for each of `id`, `text`, `prompt`, `human_score` and `group`."""
    carried: list[str]
    prompt: str | None
    """The prompt of rows that name none."""


@dataclass
class Record:
    input: str
    """The input's name in messages."""
    input_paths: list[str]
    """Where it lay: absolutely, then from the run folder. Empty if the run keeps the texts itself."""
    reading: Reading
    model: dict[str, Any]
    """`path`, `checksum`, `method`, `graph` and `demonstration`."""
    prompts: list[Prompt]
    unfit: list[int]
    device: str
    hardware: str
    """The device with the name of its processor."""
    chunk_rows: int
    scores_format: str
    report_text: bool
    policies: list[Policy]
    """The policy of `score`, then that of each `triage`."""
    chunks: list[int] = field(default_factory=list)
    """How many rows each chunk holds."""
    kept: dict[str, str] = field(default_factory=dict)
    """The checksum of each chunk and of the held-out predictions, by their paths in the folder."""
    reviews: dict[str, str] = field(default_factory=dict)
    """The checksum of each review file as it was written, to tell whether someone has edited it."""
    finished: str | None = None
    version: str = __version__

    @property
    def policy(self) -> Policy:
        return self.policies[-1]

    @property
    def identity(self) -> str:
        """Ties review keys to this run. The same command on the same files has the same one."""
        made_from = [
            self.reading.checksum,
            self.model["checksum"],
            self.model["graph"],
            self.policies[0].options(),
        ]
        return hashlib.sha256(json.dumps(made_from).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        write_json({"format": FORMAT, **asdict(self)}, folder / RECORD)


def write_json(content: dict[str, Any], path: Path) -> None:
    with whole_file(path) as partial:
        text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
        partial.write_text(text + "\n", "utf-8", "backslashreplace")


def read_record(folder: Path) -> Record:
    """Read a run's record, refusing one that is missing, damaged or of a newer format."""
    if not (folder / RECORD).is_file():
        raise InputError(
            f"{folder} is not a run folder: it has no {RECORD}. Name the folder that aes-triage score wrote."
        )
    try:
        fields = json.loads((folder / RECORD).read_bytes())
        if (found := fields.pop("format")) > FORMAT:
            raise InputError(
                f"{folder} has run format {found}, and aes-triage {__version__} reads up to format {FORMAT}. "
                "Upgrade aes-triage."
            )
        fields["reading"] = Reading(**fields["reading"])
        fields["policies"] = [Policy(**policy) for policy in fields["policies"]]
        fields["prompts"] = [Prompt(**p | {"scale": Scale.from_json(p["scale"])}) for p in fields["prompts"]]
        return Record(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, RECORD) from error


def damaged(folder: Path, file: object) -> InputError:
    return InputError(
        f"{folder} is damaged: {file} is missing or changed. Copy the run again, or score again."
    )
