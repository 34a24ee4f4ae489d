"""`kind: systems`, in which a model solves Ay = x from a prompt of pairs (x, y)."""

from iclops.pipeline.kinds.kind import Kind
from iclops.pipeline.kinds.systems import plan, schema, words

SYSTEMS = Kind(
    metrics=(
        "relative_mse", "relative_error", "floor_mse", "sampled_mse", "prompt_mse", "excess_mse",
        "discretisation_mse", "reference_mse", "centraliser_dimension", "diversity_gap",
        "diversity_gap_bound", "block_ratio_p", "block_ratio_q", "distinct_tasks", "worst_mse",
        "worst_floor_mse", "covariance_distance", "break_even_length", "coverage", "error_bound",
        "warned", "prior_on_matrix", "prior_rank", "prior_tasks", "validation_tasks",
        "validation_error", "cell_peclet", "basis_error", "full_error",
    ),
    point=schema.SystemsPoint,
    problem=schema.SystemsProblem,
    test=schema.SystemsTest,
    shifted=schema.shifted_problem,
    train=plan.train,
    evaluate=plan.evaluate,
    figure_names=plan.figure_names,
    filled=schema.filled,
    describe=words.describe,
    templates=words.TEMPLATES,
    terms=words.TERMS,
    suited_test=schema.suited_test,
    extra_files=plan.extra_files,
)  # fmt: skip
