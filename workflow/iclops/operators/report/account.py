"""An operators experiment in words, and the definitions of its baselines and metrics."""

from iclops.report.describing import (
    Settings,
    in_words,
    merged,
    sections,
    validation_in_words,
)

TEMPLATES = {
    "conservation_law": "an operator advances uₜ + f(u)ₓ = 0 by a time of {interval}, on {cells} "
    "periodic cells, and the flux f is {flux}",
    "icon_suite": "an operator is one of the ODE and PDE problems of ICON's types {types}, with "
    "random coefficients, on a grid of 50 points. The types held out of training are: {held_out}",
    "recorded": "the tasks are recorded in {path}, and a share of {test_share} of them is kept for "
    "testing. One in {every} of their frames or pairs is used, and one in {stride} of the points "
    "along each axis",
    "transformer": "A softmax transformer of {layers} layers, width {width} and {heads} heads. A "
    "token holds a patch of {patch} points a side. It attends within its own pair or query, and "
    "then to all the pairs",
}

BASELINES = {
    "no_prompt": "The same network, trained for as long on the same queries, with one fixed pair "
    "in place of every prompt.",
    "last_frame": "The query itself: nothing changes.",
    "nearest_pair": "The output of the pair whose input is nearest to the query.",
    "kernel_ridge": "Regression on the prompt with a Gaussian kernel. Its width and penalty are "
    "chosen on training tasks, for each prompt length and type.",
    "known_form": "A yardstick, and no rival: it is told the equation and its solver, and fits "
    "only the coefficients to the prompt.",
}

METRICS = {
    "relative_error": "The mean of ‖ŷ − y‖ / ‖y‖ over test tasks and queries.",
    "relative_l1": "The mean of |ŷ − y| over the mean of |y|, both pooled over the test tasks. "
    "Where there are several types, it is the mean of the types' values.",
    "training_loss": "The relative error on the training prompts at the end. For trajectories, "
    "it is the square of the mean root.",
}


def describe(points: list[Settings]) -> dict[str, str]:
    tasks = in_words(sections(points, "tasks"), TEMPLATES)
    train, test = merged(sections(points, "train")), merged(sections(points, "test"))
    most = "Up to " if any(point["tasks"]["family"] == "recorded" for point in points) else ""
    training = (
        f"{most}N = {train['tasks']} tasks, with prompts of n = {train['prompt_length']} pairs. "
        f"The relative error, or for trajectories its root, is minimised by {train['steps']} steps "
        f"of {train['optimiser']} at a rate of {train['rate']}, each on {train['batch']} prompts "
        f"with {train['queries']} queries."
    )
    testing = (
        f"{most}{test['tasks']} tasks that the model never saw, on prompts of m = "
        f"{test['prompt_length']} pairs. All methods get the same prompts and queries."
    )
    if points[0]["test"]["rollout"]:
        testing += (
            f" A rollout feeds each prediction back as the query, for {test['rollout']} steps."
        )
    return {
        "Tasks": f"A task is an operator, a map between functions on a grid. Here {tasks}.",
        "Prompts": "A prompt is pairs (input, output) of one task. From it a model predicts the "
        "output y of a new input, the query. In a trajectory, a pair is two consecutive frames, "
        "and the query is the prompt's last frame.",
        "Model": f"{in_words(sections(points, 'model'), TEMPLATES)}.",
        "Training": training + validation_in_words(train),
        "Test": testing,
    }
