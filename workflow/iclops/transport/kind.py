"""`kind: transport`, in which a model moves a source onto the target that a prompt samples."""

from iclops.config.kind import Kind
from iclops.transport import plan, schema
from iclops.transport.family import Targets
from iclops.transport.model import TransportModel
from iclops.transport.report import account

KIND = Kind(
    point=schema.TransportPoint,
    problem=schema.TransportProblem,
    test=schema.TransportTest,
    suited_test=schema.suited_test,
    shifted_problem=schema.shifted_problem,
    filled=schema.filled,
    train=plan.train,
    tests=plan.tests,
    figure_names=plan.figure_names,
    describe=account.describe,
    components=(Targets, TransportModel),
    unused=schema.unused,
)
