"""`kind: systems`, in which a model solves Ay = x from a prompt of pairs (x, y)."""

from iclops.pipeline.kind import Kind
from iclops.systems import plan, schema
from iclops.systems.report import account as words

SYSTEMS = Kind(
    point=schema.SystemsPoint,
    problem=schema.SystemsProblem,
    test=schema.SystemsTest,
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
    extra_files=plan.extra_files,
)
