"""What is known of the tasks, and of a model's training, without any prompt."""

from iclops.core.metric import Metric

TRAINING_LOSS = Metric(
    "training_loss",
    "The relative squared error on the training prompts, at the end.",
    table="training",
)
STALLED = Metric(
    "stalled",
    "1 for a fit that should have converged and did not. Other fits have no such row.",
    table=None,
)
DISTINCT_TASKS = Metric(
    "distinct_tasks", "The number of different matrices among the training tasks.", table="training"
)
OUTPUTS = Metric("outputs", "For a family of maps: the size of y.", table=None)
CENTRALISER_DIMENSION = Metric(
    "centraliser_dimension",
    "The dimension of the matrices that commute with A₁⁻¹A₂ for all training tasks A₁ and A₂. If "
    "it is 1, the tasks are called diverse.",
    table="training",
)
DIVERSITY_GAP = Metric(
    "diversity_gap",
    "How far the next matrix is from commuting so. 0 means not diverse.",
    table="training",
)
DIVERSITY_GAP_BOUND = Metric(
    "diversity_gap_bound",
    "An upper bound on how far the next matrix is from commuting so.",
    table="training",
)
PRIOR_ON_MATRIX = Metric(
    "prior_on_matrix",
    "1 if the validation tasks chose a prior on A, and 0 if on A⁻¹.",
    label="Prior on A",
    table="training",
)
PRIOR_RANK = Metric(
    "prior_rank",
    "The number of the prior's components, or of its coefficients' modes.",
    table="training",
)
PRIOR_TASKS = Metric(
    "prior_tasks",
    "The training tasks that the prior was learned from. Memory may limit them.",
    table="training",
)
VALIDATION_TASKS = Metric(
    "validation_tasks",
    "The training tasks that were set aside to choose and to calibrate.",
    table="training",
)
VALIDATION_ERROR = Metric(
    "validation_error",
    "The relative error on them, as a geometric mean over the prompt lengths.",
    table="training",
)
CELL_PECLET = Metric(
    "cell_peclet",
    "The greatest |b|h / 2a in any cell of the first 32 test tasks, where h is the cell's length "
    "along b, over the elements' degree.",
    label="Cell Péclet number",
    table="training",
)
COVARIANCE_DISTANCE = Metric(
    "covariance_distance",
    "The operator norm of the test covariance Σ′ less the training one Σ. With a mean, both are "
    "second moments.",
    label="Covariance shift ‖Σ − Σ′‖",
    table=None,
)
BLOCK_RATIO_P = Metric(
    "block_ratio_p",
    "The norm of a block of P that the usual layer drops, over the one it keeps.",
    label="‖P₂₁‖ / ‖P₂₂‖",
    table=None,
)
BLOCK_RATIO_Q = Metric("block_ratio_q", "The same for Q.", label="‖Q₂₁‖ / ‖Q₁₁‖", table=None)
