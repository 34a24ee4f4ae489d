"""`kind: systems`, in which a model solves Ay = x from a prompt of pairs (x, y)."""

from iclops.config.kind import Kind
from iclops.pde.field import RandomField
from iclops.systems import plan, schema
from iclops.systems.covariance import Covariates
from iclops.systems.family import Systems
from iclops.systems.model import SystemArchitecture
from iclops.systems.report import account

KIND = Kind(
    point=schema.SystemsPoint,
    problem=schema.SystemsProblem,
    test=schema.SystemsTest,
    suited_test=schema.suited_test,
    shifted_problem=schema.shifted_problem,
    filled=schema.filled,
    train=plan.train,
    tests=plan.tests,
    figure_names=plan.figure_names,
    describe=account.describe,
    components=(Systems, Covariates, RandomField, SystemArchitecture),
    unused=schema.unused,
    labels=schema.labels,
    tested_apart=lambda test, point: test.pool and point.train.tasks,
    extra_files=plan.extra_files,
)
