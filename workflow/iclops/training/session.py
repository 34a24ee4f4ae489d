"""Hand a job's device and checkpoint file to the training loop."""

from iclops.core.job import Job
from iclops.training.loop import Session


def session(job: Job, name: str = "checkpoint") -> Session:
    checkpoint = job.scratch / f"{name}.safetensors"
    options = job.checkpoint_seconds, job.cuda_graphs, job.deterministic
    board = job.board and (job.board if name == "checkpoint" else job.board / name)
    return Session(job.device, checkpoint, *options, board, job.team)
