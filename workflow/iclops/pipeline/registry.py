"""The kinds of experiment, by their names in a config.

No step may import this module, or every kind's code would enter that step's key.
"""

from iclops.operators.kind import OPERATORS
from iclops.systems.kind import SYSTEMS
from iclops.transport.kind import TRANSPORT

KINDS = {"systems": SYSTEMS, "transport": TRANSPORT, "operators": OPERATORS}
