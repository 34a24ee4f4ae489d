"""What metrics and settings are called in figures and tables."""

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
