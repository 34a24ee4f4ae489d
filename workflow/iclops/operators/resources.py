"""What a network that reads explicit pairs asks of a machine, in either kind of experiment."""

from dataclasses import replace
from math import prod

from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.operators.models.transformer import Transformer
from iclops.pipeline.plan.needs import QUICK_CORE_FLOPS, Needs, Workload, needs
from iclops.pipeline.plan.own_networks import own_weights

_USUAL_SHARE = 0.3  # of a core's peak, which is what layers as small as these reach


def example_cost(model: OperatorModel, layout: Layout, pairs: int) -> tuple[float, float]:
    """The arithmetic and the bytes of a forward pass, for each pair or query."""
    if not isinstance(model, Transformer):
        size = prod(layout.input_shape)
        return 2 * (own_weights(model, layout) or 1e5) * size**0.5, 2e3 * size
    tokens = prod(-(-size // model.patch_on(layout.grid)) for size in layout.grid)
    numbers = model.layers * tokens * model.width
    # Measured on a CPU. On a fine grid, the values' differences outweigh the tokens.
    values = prod(layout.input_shape) + prod(layout.output_shape)
    held = 160 * numbers + (50 if layout.evolves else 90) * values
    return numbers * (28 * model.width + 4 * tokens * (pairs + 1)), held


def pair_training_needs(
    model: OperatorModel, layout: Layout, pairs: int, examples: int, steps: int, held: float
) -> Needs:
    """A step has `examples` pairs and queries in all, and the tasks take `held` bytes."""
    flops, size = example_cost(model, layout, pairs)
    step_flops = 3 * examples * flops
    cost = needs(examples * size + held, steps * (step_flops + 1e8), True, step_flops)
    return replace(cost, workload=Workload(steps, step_flops / (_USUAL_SHARE * QUICK_CORE_FLOPS)))
