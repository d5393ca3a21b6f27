"""An ensemble as one encoder with heads for each member (Hydra; Tran et al. 2020).

The student starts as the mean of the members' weights, and each of its heads learns one member's
outputs. Members agree on the answers that trained them, so it also studies those answers with their
topic words swapped for random ones: that is where it learns to disagree.
"""

import json
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from aes_triage.errors import InputError
from aes_triage.files import whole_folder
from aes_triage.inference.outputs import LOCATION, LOGITS
from aes_triage.inference.windows import Reader, Rows, Windows
from aes_triage.progress import log, printable, task
from aes_triage.training.examples import Examples
from aes_triage.training.networks.checkpoint import DRAWS, Checkpoint
from aes_triage.training.networks.descent import Descent
from aes_triage.training.networks.fitting import training_attention
from aes_triage.training.networks.hardware import choose_device
from aes_triage.training.networks.int8 import random_tokens
from aes_triage.training.networks.member import Member

EPOCHS = 1
LEARNING_RATE = 1.5e-5
FEWEST_ANSWERS = 10
KEPT_TOKENS = 30
"""A swapped answer keeps this many of the commonest tokens, which carry grammar more than topic."""
RIDGE = 0.03
LOCATION_VARIANCE = 0.01
SOURCE = "source.json"


@dataclass(frozen=True)
class Lessons:
    windows: Windows
    prompts: Rows
    targets: torch.Tensor
    """Items x members x outputs."""


def distil(checkpoint: Checkpoint, examples: Examples, device: str) -> None:
    """Make `checkpoint.distilled` from the `fit` rows, unless it was made from as many already."""
    counts = _count_answers(checkpoint, examples)
    source = checkpoint.distilled / SOURCE
    if source.is_file() and json.loads(source.read_bytes()) == counts:
        log.info(f"Taking the distilled network in {checkpoint.distilled}.")
        return
    student, lessons = _study_members(checkpoint, examples, choose_device(device))
    _solve_heads(student, lessons)
    _train(student, lessons, checkpoint)
    _solve_heads(student, lessons)
    with whole_folder(checkpoint.distilled) as partial:
        student.save(partial, DRAWS)
        (partial / SOURCE).write_text(json.dumps(counts))


def _count_answers(checkpoint: Checkpoint, examples: Examples) -> list[int]:
    if checkpoint.recipe.method != "ensemble":
        raise InputError(f"{checkpoint.folder} holds a single network, which takes one pass. Drop --distil.")
    counts = np.bincount(examples.having("fit")["prompt"], minlength=len(checkpoint.prompts))
    if counts.min() < FEWEST_ANSWERS:
        name = printable(checkpoint.prompts[counts.argmin()].name)
        raise InputError(
            f"--distil learns from the answers that trained the ensemble, and --data has {counts.min()} "
            f"of them{f' for prompt {name}' if name else ''}. Pass the whole training file."
        )
    return counts.tolist()


def swap_topics(texts: list[list[int]], reader: Reader, rng: np.random.Generator) -> list[list[int]]:
    """Each text with a random share of its less common tokens replaced, one for one, by random ones."""
    commonest = np.argsort(-np.bincount(np.concatenate(texts).astype(np.intp)))[:KEPT_TOKENS]
    swapped = []
    for ids in texts:
        kinds, places = np.unique(np.array(ids, np.int64), return_inverse=True)
        chosen = (rng.random(len(kinds)) < rng.random()) & ~np.isin(kinds, commonest)
        swapped.append(np.where(chosen, random_tokens(rng, reader, len(kinds)), kinds)[places].tolist())
    return swapped


def _study_members(
    checkpoint: Checkpoint, examples: Examples, device: torch.device
) -> tuple[Member, Lessons]:
    """The mean of the members with all their heads, and what each says of real and swapped answers."""
    rows, reader, networks = examples.having("fit"), checkpoint.reader, checkpoint.networks
    texts = checkpoint.token_ids(rows)
    windows = reader.cut(texts + swap_topics(texts, reader, np.random.default_rng(checkpoint.recipe.seed)))
    prompts = np.tile(rows["prompt"].to_numpy().astype(np.intp), 2)
    student = Member.load(networks[0], checkpoint.recipe, DRAWS, training_attention(device)).to(device)
    heads, targets = [], []
    with task("Asking the members", len(networks)) as advance, torch.no_grad():
        for seen, network in enumerate(networks, 1):
            member = Member.load(network, checkpoint.recipe, DRAWS).to(device)
            heads.append(member.heads.data)
            targets.append(member.predict(windows, prompts))
            for mean, weight in zip(student.pooled.parameters(), member.pooled.parameters(), strict=True):
                mean.lerp_(weight, 1 / seen)
            advance(1)
    student.heads = torch.nn.Parameter(torch.cat(heads, dim=2))
    return student, Lessons(windows, prompts, torch.cat(targets, dim=1))


@torch.no_grad()
def _solve_heads(student: Member, lessons: Lessons) -> None:
    """Move the heads to the least-squares fit of the members' outputs, by ridge regression."""
    features = student.features(lessons.windows).double()
    for prompt in np.unique(lessons.prompts):
        rows = torch.from_numpy(lessons.prompts == prompt)
        seen, heads = features[rows], student.heads[prompt].flatten(1)
        errors = lessons.targets[rows].flatten(1) - seen @ heads.double()
        ridge = RIDGE * seen.var(dim=0).sum() * torch.eye(seen.shape[1], device=seen.device)
        heads += torch.linalg.solve(seen.T @ seen + ridge, seen.T @ errors).float()


def _train(student: Member, lessons: Lessons, checkpoint: Checkpoint) -> None:
    recipe = checkpoint.recipe
    rng, count = np.random.default_rng(recipe.seed), len(lessons.prompts)
    order = np.concatenate([rng.permutation(count) for _ in range(EPOCHS)])
    batches = np.array_split(order, -(-len(order) // recipe.batch_size))
    gentle = replace(recipe, schedule="linear", learning_rate=LEARNING_RATE, head_learning_rate=LEARNING_RATE)
    descent = Descent(student.eval(), gentle, len(batches))
    with task("Distilling", len(batches)) as advance:
        for step, rows in enumerate(batches):
            outputs = student(lessons.windows[rows], lessons.prompts[rows])
            sizes = torch.tensor(checkpoint.sizes)[lessons.prompts[rows]]
            descent.take(step, _divergence(outputs, lessons.targets[rows.tolist()], sizes, checkpoint.heads))
            advance(1)


def _divergence(
    outputs: torch.Tensor, targets: torch.Tensor, sizes: torch.Tensor, heads: str
) -> torch.Tensor:
    """The mean Kullback-Leibler divergence from each member, with its regression read as a Gaussian."""
    off_scale = (torch.arange(outputs.shape[2] - LOGITS) >= sizes[:, None, None]).to(outputs.device)
    ours, theirs = (
        part[..., LOGITS:].masked_fill(off_scale, -1e4).log_softmax(dim=2) for part in (outputs, targets)
    )
    divergence = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(dim=2)
    if heads == "hybrid":
        gaps = outputs[..., LOCATION].sigmoid() - targets[..., LOCATION].sigmoid()
        divergence = divergence + gaps.square() / (2 * LOCATION_VARIANCE)
    return divergence.mean()
