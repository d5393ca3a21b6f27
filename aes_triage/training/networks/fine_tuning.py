"""Training every network of a run into its checkpoint."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.numpy import save_file

from aes_triage.errors import InputError
from aes_triage.files import whole_file, whole_folder
from aes_triage.inference.outputs import LOGITS
from aes_triage.progress import log
from aes_triage.training.examples import Examples
from aes_triage.training.networks.checkpoint import DRAWS, Checkpoint, start_checkpoint
from aes_triage.training.networks.fitting import Course, Fitting
from aes_triage.training.networks.hardware import choose_device, number_format
from aes_triage.training.networks.language import choose_encoder
from aes_triage.training.networks.member import Member
from aes_triage.training.networks.posterior import draw_heads
from aes_triage.training.recipe import Recipe

DRAWS_ALONE, DRAWS_IN_AN_ENSEMBLE = 16, 4
MOST_OUTPUTS = 100_000


def fine_tune(examples: Examples, recipe: Recipe, folder: Path) -> Checkpoint:
    """Train what the checkpoint in `folder` still lacks."""
    _check(examples, recipe)
    device = choose_device(recipe.device)
    encoder = choose_encoder(recipe.encoder, examples.rows["text"].to_list())
    checkpoint = start_checkpoint(folder, examples, recipe, encoder)
    if checkpoint.finished:
        log.info(f"{folder} holds this very run, finished, so nothing is trained again.")
        return checkpoint
    fit, stop = (checkpoint.read(examples.having(role)) for role in ("fit", "stop"))
    course = Course(recipe, encoder, checkpoint.heads, checkpoint.sizes, fit, stop, device)
    log.info(f"Fine-tuning on {len(fit):,} answers, on {device.type} in {str(number_format(device))[6:]}.")
    if recipe.truncate:
        log.warning(f"Only the first {recipe.max_tokens} tokens of an answer are read, in scoring too.")
    try:
        _train_networks(checkpoint, course)
    except torch.OutOfMemoryError as error:
        raise InputError("The GPU ran out of memory. Pass a smaller --batch-size.") from error
    return checkpoint


def _check(examples: Examples, recipe: Recipe) -> None:
    if recipe.encoder == "none":
        raise InputError(f"--method {recipe.method} fine-tunes an encoder. Name one, or pass --method bayes.")
    if recipe.method in ("hybrid", "regressor") and not all(p.scale.ordered for p in examples.prompts):
        raise InputError("This --method needs ordered scores. For labels, pass --method classifier.")
    outputs = len(examples.prompts) * (LOGITS + max(len(prompt.scale) for prompt in examples.prompts))
    if outputs * (recipe.members or DRAWS_ALONE) > MOST_OUTPUTS:
        raise InputError(
            "So many prompts, levels and members would not fit in one graph. "
            "Train on fewer prompts at a time, or pass fewer --members."
        )


def _train_networks(checkpoint: Checkpoint, course: Course) -> None:
    for index, network in enumerate(checkpoint.networks):
        progress = network.with_suffix(".safetensors")
        if not network.is_dir():
            fitting = Fitting(course, index, progress)
            member = fitting.run(f"Network {index + 1} of {len(checkpoint.networks)}")
            with whole_folder(network) as partial:
                member.save(partial)
                (partial / "history.json").write_text(json.dumps(asdict(fitting.history)))
        progress.unlink(missing_ok=True)
        if not (network / DRAWS).is_file():
            _draw_members(network, course, [course.recipe.seed, index])


def _draw_members(network: Path, course: Course, seed: list[int]) -> None:
    """An ensemble needs draws too: networks that start from one encoder agree even on strange answers."""
    recipe = course.recipe
    member = Member.load(network, recipe).to(course.device)
    heads = member.heads.detach().cpu().numpy()
    draws = heads[:, :, None]
    if recipe.posterior:
        count = DRAWS_IN_AN_ENSEMBLE if recipe.method == "ensemble" else recipe.members or DRAWS_ALONE
        features = member.features(course.fit.windows).cpu().double().numpy()
        draws = draw_heads(heads.astype(float), features, course.fit, course.heads, course.sizes, count, seed)
    with whole_file(network / DRAWS) as partial:
        save_file({"heads": draws}, partial)
