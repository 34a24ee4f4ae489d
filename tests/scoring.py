"""Score a few methods without a study."""

from types import SimpleNamespace

from iclops.core import catalogue
from iclops.core.scoring import score
from iclops.systems.test_set import Solving, SystemTests
from iclops.transport.families.mixtures import Mixtures
from iclops.transport.family import Given
from iclops.transport.test_set import TransportTests
from iclops.transport.training_set import TrainingSet
from iclops.transport.training_tasks import Extent


def scored(kind, predictors, test, lengths):
    """The default metrics of these predictors, which go by name."""
    metrics = [each for each, _ in catalogue.metrics(kind).values() if each.default]
    found = score(list(predictors.items()), test, lengths, metrics)
    return [
        s._replace(method=name) for name, each in zip(predictors, found, strict=True) for s in each
    ]


def of_solvers(solvers, operators, law, lengths):
    predictors = {name: Solving(solver) for name, solver in solvers.items()}
    return scored("systems", predictors, SystemTests(operators, law, lengths, 0), lengths)


def of_maps(predictors, trials, length):
    trials = list(trials)
    test = TransportTests(SimpleNamespace(draw=lambda length, count: trials), len(trials))
    return scored("transport", predictors, test, [length])


def transport_baselines(names, family, count=0, size=0, one_source=True):
    extent = Extent(family=family, count=count, size=size, one_source=one_source)
    training = TrainingSet(extent, 0, {})
    return {name: catalogue.baselines("transport")[name]().fit(training) for name in names}


def mixtures(seed=0, **settings):
    return Mixtures(family="mixtures", **settings).tasks("test", seed, Given())
