"""Where the Snakefile, configs and profiles are: in the checkout, or else inside the package."""

from iclops.core.fingerprint import PACKAGE

ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
DEFAULT_CONFIG = ROOT / "config" / "default.yaml"
SNAKEFILE = ROOT / "Snakefile"
"""The workflow, for use as a Snakemake module."""
LAUNCHER = PACKAGE / "pipeline" / "jobs" / "launch.py"

SOCKET_VARIABLE = "ICLOPS_FORK_SOCKET"
REQUEST_VARIABLE = "ICLOPS_RUN"
"""`iclops run` passes its config and options in this variable, as JSON.

That keeps Snakemake's own loader, with its less helpful errors, away from the config.
"""
LISTING_VARIABLE = "ICLOPS_LISTING"
"""Tells a job's own Snakemake where the list of the published files and GPU jobs is."""
