from iclops.pipeline.steps.job import Job
from iclops.training.loop import Session


def session(job: Job) -> Session:
    return Session(job.device, job.scratch / "checkpoint.safetensors", job.checkpoint_seconds)
