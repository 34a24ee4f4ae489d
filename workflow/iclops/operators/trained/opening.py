"""How `iclops.load` opens a model of this kind."""

from iclops.operators.trained.operator import TrainedOperator

open_model = TrainedOperator
