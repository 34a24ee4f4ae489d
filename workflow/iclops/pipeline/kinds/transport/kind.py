"""`kind: transport`, in which a model moves a source onto the target that a prompt samples."""

from iclops.pipeline.kinds.kind import Kind
from iclops.pipeline.kinds.transport import plan, schema

TRANSPORT = Kind(
    paper="optimal-transport",
    metrics=(
        "mmd2", "mmd2_pooled", "c2st", "class_fidelity", "novelty", "transport_cost", "map_error",
        "l2_uvp", "excess_loss", "seconds", "unconverged",
    ),
    point=schema.TransportPoint,
    problem=schema.TransportProblem,
    test=schema.TransportTest,
    shifted=schema.shifted_problem,
    train=plan.train,
    evaluate=plan.evaluate,
    figure_names=plan.figure_names,
)  # fmt: skip
