"""`kind: operators`, in which a model learns a map between functions from a prompt of its pairs."""

from iclops.config.kind import Kind
from iclops.operators import plan, schema
from iclops.operators.family import Operators
from iclops.operators.model import OperatorModel
from iclops.operators.report import account

KIND = Kind(
    point=schema.OperatorsPoint,
    problem=schema.OperatorsProblem,
    test=schema.OperatorsTest,
    suited_test=schema.suited_test,
    shifted_problem=schema.shifted_problem,
    filled=schema.filled,
    train=plan.training_step,
    tests=plan.tests,
    figure_names=plan.figure_names,
    describe=account.describe,
    components=(Operators, OperatorModel),
    unused=schema.unused,
    labels=schema.labels,
    inherited=plan.inherited,
    scores_untrained=schema.scores_untrained,
    extra_files=lambda experiment: ["predictions.npz"] if experiment.test.save_predictions else [],
)
