"""Weights on disk: safetensors with a JSON description and a format version."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.home import with_home

FORMAT_VERSION = 1
"""The version of the format of metrics, claims and records."""
MODEL_FORMAT_VERSION = 3
"""It rises whenever an earlier iclops would misread a model. docs/results.md has the versions."""

Arrays = dict[str, np.ndarray]


def save_weights(path: Path, arrays: Arrays, description: dict[str, Any]) -> None:
    """Write the file whole or not at all."""
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    # safetensors has no complex128, so a complex array gets a last axis for its two parts.
    paired = [name for name, array in contiguous.items() if array.dtype.kind == "c"]
    contiguous |= {name: np.stack([arrays[name].real, arrays[name].imag], -1) for name in paired}
    text = json.dumps({**description, "complex": paired, "format_version": MODEL_FORMAT_VERSION})
    with replacing(path) as partial:
        partial.write_bytes(save(contiguous, metadata={"iclops": text}))


def load_weights(path: Path) -> tuple[Arrays, dict[str, Any]]:
    try:
        with safe_open(path, framework="numpy") as file:
            description = json.loads((file.metadata() or {})["iclops"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise IclopsError(f"{path}: not a whole iclops model file ({error})") from error
    if (version := description["format_version"]) > MODEL_FORMAT_VERSION:
        raise IclopsError(f"{path}: format version {version} needs a newer iclops")
    for name in description.pop("complex", ()):
        arrays[name] = arrays[name].view(np.result_type(arrays[name], np.complex64))[..., 0]
    if model := description.get("model"):
        model |= with_home({key: model[key] for key in model.keys() - {"architecture"}})
    return arrays, description


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def snapshot_stage(step: int) -> str:
    """The section of a model's file that holds its weights after this step."""
    return f"step-{step}"
