"""`kind: transport`, in which a model moves a source onto the target that a prompt samples."""

from iclops.pipeline.kinds.kind import Kind
from iclops.pipeline.kinds.transport import plan, schema, words

TRANSPORT = Kind(
    metrics=(
        "mmd2", "mmd2_pooled", "c2st", "class_fidelity", "novelty", "transport_cost", "map_error",
        "l2_uvp", "excess_loss", "seconds", "unconverged", "generalisation_gap",
    ),
    point=schema.TransportPoint,
    problem=schema.TransportProblem,
    test=schema.TransportTest,
    shifted=schema.shifted_problem,
    train=plan.train,
    evaluate=plan.evaluate,
    figure_names=plan.figure_names,
    filled=schema.filled,
    describe=words.describe,
    templates=words.TEMPLATES,
    terms=words.TERMS,
)  # fmt: skip
