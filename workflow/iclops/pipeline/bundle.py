"""Where the Snakefile, configs and profiles are: in the checkout, or else inside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
DEFAULT_CONFIG = ROOT / "config" / "default.yaml"

CONFIG_VARIABLE = "ICLOPS_CONFIG"
"""How `iclops run` names its config, which keeps Snakemake's own loader away from the file."""
