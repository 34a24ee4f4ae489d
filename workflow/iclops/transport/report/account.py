"""A transport experiment in words."""

from iclops.report.describing import UNSET, Settings, either, in_words, merged, sections
from iclops.transport.family import PairFamily, Targets

_SOURCES = {
    "gaussian": "the standard Gaussian",
    "uniform": "uniform on a cube, with unit variances",
}
_KERNELS = {"mmd": "Gaussian kernels", "quadratic": "the kernel ⟨x, y⟩²"}


def describe(points: list[Settings], sentences: dict[str, str]) -> dict[str, str]:
    families, test = sections(points, "tasks"), merged(sections(points, "test"))
    classes = [each for each in families if each["family"] == "dataset"]
    others = [each for each in families if each["family"] != "dataset"]
    task = either([*map(_classes, classes), *([in_words(others, sentences)] if others else [])])
    source = either(_SOURCES.get(f["source"], f"the table {f['source']}") for f in families)
    family = Targets.named(families[0]["family"])
    if issubclass(family, PairFamily):
        task = f"a pair of distributions, a source and a target. Here it is {task}"
    else:
        task = f"a target distribution. Here it is {task}. The source is {source}"
    model = in_words(sections(points, "model"), sentences)
    tested = f"prompts for each {family.grouped_by}" if family.grouped_by else "new tasks"
    return {
        "Tasks": f"A task is {task}.",
        "Prompts": "A prompt is samples of the target, and as many of the source, drawn apart. "
        "From it a model makes a map T that should move the source onto the target at least cost.",
        "Model": f"{model.replace(UNSET, '64, or 128 beyond 8 dimensions')}.",
        "Training": _training(sections(points, "train"), bool(classes)),
        "Test": f"For each seed, {test['tasks']} {tested}, with m = {test['prompt_length']} "
        "samples a side. All methods get the same prompts, and are scored against samples that "
        "none has seen.",
    }


def _training(trains: list[Settings], has_classes: bool) -> str:
    train = merged(trains)
    tasks = "One task for each class" if has_classes else f"N = {train['tasks']} tasks"
    length = f"{train['epochs']} epochs" if trains[0]["epochs"] else f"{train['steps']} steps"
    losses = []
    if kernels := [_KERNELS[each["loss"]] for each in trains if each["loss"] in _KERNELS]:
        penalty = train["penalty"].replace(UNSET, "200 d")
        losses.append(
            f"E‖T(x) − x‖² / λ + MMD² under {either(kernels)}, with λ = {penalty}, "
            "so no true map is given"
        )
    if any(each["loss"] == "map_error" for each in trains):
        losses.append("log(1 + L²-UVP / 0.1%), which takes the optimal map as given")
    return (
        f"{tasks}, with prompts of n = {train['prompt_length']} samples. "
        f"The loss is {'; or '.join(losses)}. "
        f"It is minimised by {length} of {train['optimiser']}, at a peak rate of {train['rate']} "
        f"and with {train['batch']} tasks a step."
    )


def _classes(tasks: Settings) -> str:
    text = f"one class of {tasks['dataset'] or tasks['path']}"
    if tasks["latent_dim"]:
        text += f", in the d = {tasks['latent_dim']} dimensions of an autoencoder's code"
    else:
        text += ", whose d columns are centred and scaled"
    if unseen := ", ".join(tasks["held_out"]):
        text += f". The shift “held out” is the classes that nothing trained on: {unseen}"
    return text
