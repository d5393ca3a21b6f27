"""ONNX Runtime sessions, and the devices that they run on."""

import ctypes
import os
import platform
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from aes_triage.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
FATAL_ONLY = 4
SLOWER_ON_A_CPU = ["SkipLayerNormFusion"]


class NoCudaError(InputError):
    """ONNX Runtime cannot use the GPU."""


def runtime() -> ModuleType:
    """ONNX Runtime, with its telemetry off. Call this before importing any of its tools."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    return onnxruntime


@cache
def _driver() -> ctypes.CDLL | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return driver if driver.cuInit(0) == 0 else None


def cuda_devices() -> int:
    """How many GPUs the driver shows. The runtime lists its CUDA provider even where there is none."""
    count = ctypes.c_int(0)
    if (driver := _driver()) and CUDA in runtime().get_available_providers():
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def describe_device(device: str) -> str:
    """The device with the name of its hardware, such as `cuda (2 x NVIDIA H100)`."""
    if device != "cpu" and (driver := _driver()):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), 0)
        return f"{device} ({cuda_devices()} x {name.value.decode()})"
    return f"{device} ({_cpu_name()})"


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def open_session(graph: Path | bytes, device: str = "cpu", *, arena: bool = True) -> InferenceSession:
    """Open a graph on `cpu`, `cuda` or `cuda:N`.

    A CPU session works on the calling thread alone, so its results do not depend on the number of
    cores. Call it from several threads to use them all. A session with an `arena` keeps its working
    memory between calls.
    """
    ort = runtime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = FATAL_ONLY
    # Memory patterns are planned for each input shape, and nearly every call has a new one.
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = arena
    if device == "cpu":
        return ort.InferenceSession(graph, options, providers=[CPU], disabled_optimizers=SLOWER_ON_A_CPU)
    if not cuda_devices():
        raise NoCudaError("No CUDA device was found. Check the NVIDIA driver, or pass --device cpu.")
    ort.preload_dlls()
    settings = {"device_id": int(device.partition(":")[2] or 0), "arena_extend_strategy": "kSameAsRequested"}
    session = ort.InferenceSession(graph, options, providers=[(CUDA, settings), CPU])
    if session.get_providers()[0] != CUDA:
        raise NoCudaError(
            "There is a GPU, but ONNX Runtime could not load CUDA and cuDNN. "
            'Run pip install ".[cuda]" in the aes-triage checkout, or pass --device cpu.'
        )
    session.disable_fallback()
    return session
