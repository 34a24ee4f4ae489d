"""Draw one seed's PDEs, assemble them, and store their solution operators."""

from iclops.systems.steps.generate import run

__all__ = ["run"]
