"""Where torch trains, and in which number format."""

import torch

from aes_triage.cores import available_cores
from aes_triage.errors import InputError


def choose_device(wanted: str) -> torch.device:
    """The device for `auto`, `cpu` or `cuda`. It also keeps torch to the cores that are really ours."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device. Install its CUDA build, or pass --device cpu.")
    torch.set_num_threads(min(torch.get_num_threads(), available_cores()))
    # cuDNN's attention plans each new shape of batch, and in training nearly every batch has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def number_format(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; else float16 on a GPU and float32 on a CPU."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = number_format(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
