"""An operators experiment in words."""

from iclops.report.describing import (
    UNSET,
    Settings,
    either,
    in_words,
    merged,
    sections,
    validation_in_words,
)

_SLIDING = (
    "A softmax transformer of {layers} layers, width {width} and {heads} heads, whose window slides"
    " along a rollout. A token holds a patch of {patch} points a side. It attends within its own "
    "frame, and to its own patch in the earlier ones"
)
_OPTIONS = {
    "init": (UNSET, "It starts from the weights of {}."),
    "rollout": ("1", "The loss is the mean over rollouts of {} steps."),
    "weight_decay": ("0", "The weight decay is {}."),
}


def describe(points: list[Settings], sentences: dict[str, str]) -> dict[str, str]:
    if all(point["model"]["slides"] for point in points):
        sentences = sentences | {"transformer": _SLIDING}
    tasks = in_words(sections(points, "tasks"), sentences)
    networks = [point for point in points if point["model"]["architecture"] != "equation"]
    train, test = merged(sections(networks or points, "train")), merged(sections(points, "test"))
    training = f"N = {train['tasks']} tasks, with prompts of n = {train['prompt_length']} pairs."
    if networks:
        usual = "relative error, or for trajectories its root,"
        loss = usual if train["loss"] == UNSET else f"loss {train['loss']}"
        queries = "" if networks[0]["model"]["slides"] else f" with {train['queries']} queries"
        training += (
            f" The {loss} is minimised by "
            f"{train['steps']} steps of {train['optimiser']} at a rate of {train['rate']}, each on "
            f"{train['batch']} prompts{queries}."
        )
        for key, (default, sentence) in _OPTIONS.items():
            if train[key] != default:
                training += f" {sentence.format(train[key])}"
    scored = merged(sections(points, "tasks"))["scored"]
    testing = (
        f"{scored} tasks that the model never saw, on prompts of m = "
        f"{test['prompt_length']} pairs. All methods get the same prompts and queries."
    )
    if points[0]["test"]["rollout"]:
        testing += (
            f" A rollout feeds each prediction back as the query, for {test['rollout']} steps."
        )
    if offset := points[0]["test"]["offset"]:
        testing += f" The number of frames before a prompt is {offset}."
    if (start := points[0]["test"]["start"]) != "last":
        origin = "a new state" if start == "new" else "the first frame of the next test task"
        testing += f" Each forecast starts from {origin}, and not from the prompt's last frame."
    return {
        "Tasks": f"A task is an operator, a map between functions on a grid. Here {tasks}."
        + _known_in_words(points[0]["tasks"]),
        "Prompts": "A prompt is pairs (input, output) of one task. From it a model predicts the "
        "output y of a new input, the query. In a trajectory, a pair is two consecutive frames, "
        "and the query is the prompt's last frame.",
        "Model": f"{in_words(sections(points, 'model'), sentences)}.",
        "Training": training + validation_in_words(train),
        "Test": testing,
    }


def _known_in_words(tasks: Settings) -> str:
    parts = tasks["parts"] if tasks["family"] == "mix" else [tasks]
    recorded = [part for part in parts if part["family"] == "recorded"]
    text, keys = "", ("parameters", "static", "forcing")
    if names := [name for part in recorded for key in keys for name in part[key]]:
        text = f" The networks are told {either(names, 'and')}, and the built-in baselines are not."
    for mask in filter(None, (part["mask"] for part in recorded)):
        text += f" The points of the mask `{mask}` count in no loss or score."
    if any(part["coordinates"] for part in recorded):
        text += (
            " The points are scattered. Built-in methods and the pictures interpolate them onto a "
            "grid, and the scores are at the points themselves."
        )
    return text
