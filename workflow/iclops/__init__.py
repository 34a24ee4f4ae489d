"""In-context operator learning.

The names below are the public interface. They are imported on first use, so that importing the
package, and with it every job and command, starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from iclops.core.bundle import SNAKEFILE
    from iclops.core.errors import IclopsError
    from iclops.core.loading import load, pretrained
    from iclops.core.paths import InputPath
    from iclops.operators.model import OperatorModel
    from iclops.operators.own_family import OperatorFamily
    from iclops.report.frame import results
    from iclops.systems.covariance import Covariates
    from iclops.systems.family import MapFamily, SystemFamily
    from iclops.systems.network_model import SystemModel
    from iclops.systems.trained.certificate import diversity
    from iclops.transport.family import TransportFamily
    from iclops.transport.model import TransportModel

__all__ = [
    "SNAKEFILE",
    "Covariates",
    "IclopsError",
    "InputPath",
    "MapFamily",
    "OperatorFamily",
    "OperatorModel",
    "SystemFamily",
    "SystemModel",
    "TransportFamily",
    "TransportModel",
    "diversity",
    "load",
    "pretrained",
    "results",
]

_HOMES = {
    "SNAKEFILE": "core.bundle",
    "Covariates": "systems.covariance",
    "MapFamily": "systems.family",
    "IclopsError": "core.errors",
    "InputPath": "core.paths",
    "OperatorFamily": "operators.own_family",
    "OperatorModel": "operators.model",
    "SystemFamily": "systems.family",
    "SystemModel": "systems.network_model",
    "TransportFamily": "transport.family",
    "TransportModel": "transport.model",
    "diversity": "systems.trained.certificate",
    "load": "core.loading",
    "pretrained": "core.loading",
    "results": "report.frame",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'iclops' has no attribute '{name}'")
    return getattr(import_module(f"iclops.{_HOMES[name]}"), name)
