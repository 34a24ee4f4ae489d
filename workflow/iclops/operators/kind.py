"""`kind: operators`, in which a model learns a map between functions from a prompt of its pairs."""

from iclops.operators import plan, schema
from iclops.operators.report import account as words
from iclops.pipeline.kind import Kind

OPERATORS = Kind(
    point=schema.OperatorsPoint,
    problem=schema.OperatorsProblem,
    test=schema.OperatorsTest,
    suited_test=schema.suited_test,
    shifted_problem=schema.shifted_problem,
    filled=schema.filled,
    train=plan.train,
    evaluate=plan.evaluate,
    figure_names=plan.figure_names,
    describe=words.describe,
    templates=words.TEMPLATES,
    baselines=words.BASELINES,
    metrics=words.METRICS,
    extra_columns=schema.extra_columns,
)
