"""Count a machine's GPUs, and give a job one that works."""

import logging
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import product

from iclops.core.errors import IclopsError
from iclops.pipeline.cache import locks, store

log = logging.getLogger(__name__)


def count_cards() -> int:
    """By the driver and not by torch, since the jobs may have another build of that."""
    if not shutil.which("nvidia-smi"):
        return 0
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return sum(each.strip() not in ("", "-1") for each in visible.split(","))
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    return sum(line.startswith("GPU") for line in listed.stdout.splitlines())


@contextmanager
def claim_device(setting: str) -> Iterator[tuple[str, str]]:
    """Torch's name for the CPU or a GPU, and its name for people.

    Snakemake limits the number of GPU jobs, but does not say which card is free. So a job marks its
    card in the store. If all are marked, as the user may allow, it shares one.
    """
    cards, faults = ([], []) if setting == "cpu" else _cards()
    for shares, (device, name, identity) in product((False, True), cards):
        held = nullcontext() if shares else locks.lock(store.STORE / f"gpus/{identity}.lock")
        if held:
            with held:
                if not (fault := _fault(device)):
                    yield device, name
                    return
            faults.append(f"{name}: {fault}")
    causes = "; ".join(dict.fromkeys(faults))
    remark = f"torch cannot use a GPU here ({causes})" if faults else "torch finds no GPU here"
    if "driver" in causes or "kernel" in causes:
        remark += "; docs/install.md says how to install another build"
    if setting == "cuda":
        raise IclopsError(f"device is cuda, but {remark}. Set it to `auto` or `cpu`")
    if setting == "auto":
        log.warning("%s. Training on the CPU", remark)
    yield "cpu", "cpu"


def _cards() -> tuple[list[tuple[str, str, str]], list[str]]:
    import torch

    cards = []
    try:
        with suppress(AssertionError):  # torch counts by NVML, which under MIG has more than CUDA
            for index in range(torch.cuda.device_count()):
                card = torch.cuda.get_device_properties(index)
                cards.append((f"cuda:{index}", card.name, str(card.uuid)))
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:  # as from an old driver
        return [], [_first_sentence(error)]
    return cards, []


def _fault(device: str) -> str | None:
    """A build that has no kernels for a card fails only once it is asked to run one."""
    import torch

    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        return _first_sentence(error)
    return None


def _first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0]
