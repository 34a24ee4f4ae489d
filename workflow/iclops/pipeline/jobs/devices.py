"""Choose a device, and keep two local jobs off the same GPU."""

import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from iclops.common.errors import IclopsError
from iclops.pipeline.locks import WAITING, lock

log = logging.getLogger(__name__)

_NO_GPU = "device is cuda, but torch finds no GPU here; set `device: auto` or `device: cpu`"


class Device(NamedTuple):
    torch_name: str
    name: str


def visible_gpus() -> dict[str, Device]:
    """The GPUs, by an identity that is the same whatever CUDA_VISIBLE_DEVICES says."""
    import torch

    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return {str(card.uuid): Device(f"cuda:{index}", card.name) for index, card in enumerate(cards)}


@contextmanager
def claim_device(setting: str) -> Iterator[Device]:
    """The CPU, or a GPU that no other iclops job on this machine holds. It waits for one."""
    gpus = {} if setting == "cpu" else visible_gpus()
    if not gpus and setting == "cuda":
        raise IclopsError(_NO_GPU)
    if not gpus:
        yield Device("cpu", "cpu")
        return
    waited = 0
    while True:
        for identity, device in gpus.items():
            if held := lock(Path(tempfile.gettempdir()) / f"iclops-gpu-{identity}.lock"):
                with held:
                    yield device
                return
        if waited % 60 == 0:
            log.info("%sa GPU, since other iclops jobs hold them all", WAITING)
        time.sleep(1)
        waited += 1


def check_gpu_is_present() -> None:
    """The check has a process of its own, which keeps torch out of Snakemake's."""
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if subprocess.run([sys.executable, "-c", probe], check=False).returncode:
        raise IclopsError(_NO_GPU)
