"""`kind: operators`, in which a model learns a map between functions from a prompt of its pairs."""

from iclops.pipeline.kinds.kind import Kind
from iclops.pipeline.kinds.operators import plan, schema, words

OPERATORS = Kind(
    metrics=("relative_error", "relative_l1"),
    point=schema.OperatorsPoint,
    problem=schema.OperatorsProblem,
    test=schema.OperatorsTest,
    shifted=schema.shifted_problem,
    train=plan.train,
    evaluate=plan.evaluate,
    figure_names=plan.figure_names,
    filled=schema.filled,
    describe=words.describe,
    templates=words.TEMPLATES,
    terms=words.TERMS,
    suited_test=schema.suited_test,
    extra_columns=lambda test: ("horizon",) if test.rollout else (),
)
