"""Weights on disk: safetensors with a JSON description and a format version."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from iclops.common.atomic import replacing
from iclops.common.errors import IclopsError

FORMAT_VERSION = 1
"""The version of the format of metrics, claims and records."""
MODEL_FORMAT_VERSION = 2
"""Version 2 adds the units of tables and clouds, which an earlier iclops would ignore."""

Arrays = dict[str, np.ndarray]


def save_weights(path: Path, arrays: Arrays, description: dict[str, Any]) -> None:
    """Write the file whole or not at all."""
    text = json.dumps({**description, "format_version": MODEL_FORMAT_VERSION})
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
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
    return arrays, description


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
