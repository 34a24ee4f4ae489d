"""Download a data set. Whole files are kept across failed attempts."""

from iclops.core.job import Job
from iclops.io.download import download


def run(job: Job, name: str, checksums: dict[str, str], mirrors: list[str]) -> None:
    download(name, checksums, mirrors, job.scratch)
    for file in checksums:
        (job.scratch / file).rename(job.out / file)
