"""How methods, metrics and settings appear in figures and tables."""

METHODS = {
    "transformer": 0,
    "untrained": 7,
    "oracle": 1,
    "least_squares": 2,
    "ridge": 4,
    "gaussian_plugin": 1,
    "entropic": 2,
    "nearest_neighbour": 3,
    "resample": 4,
    "no_prompt": 5,
    "floor": 9,
}
"""The built-in methods, each with the number of its colour and marker."""

LABELS = {
    "relative_error": "Relative error",
    "relative_mse": "Relative squared error",
    "floor_mse": "Squared error as m → ∞",
    "prompt_mse": "Squared error above the floor",
    "excess_mse": "Excess squared error",
    "reference_mse": "Relative squared H¹ error",
    "l2_uvp": "L²-UVP (%)",
    "map_error": "Map error",
    "excess_loss": "Excess loss",
    "mmd2": "100 × MMD²",
    "mmd2_pooled": "100 × MMD² (pooled bandwidth)",
    "c2st": "Two-sample test accuracy",
    "class_fidelity": "Class fidelity",
    "novelty": "Novelty",
    "transport_cost": "Transport cost",
    "seconds": "Seconds a task",
    "train_tasks": "Training tasks N",
    "train_prompt_length": "Training prompt length n",
    "test_prompt_length": "Test prompt length m",
    "model_layers": "Layers",
    "tasks_space_dim": "Unknowns d",
}
SCALES = {"mmd2": 100, "mmd2_pooled": 100}


def sweep_figure_name(column: str) -> str:
    """The name of the figure that has this swept column on its axis."""
    return f"by-{column.replace('_', '-')}"
