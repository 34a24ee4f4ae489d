"""A systems experiment in words."""

from iclops.core.settings import as_list
from iclops.report.describing import (
    Settings,
    either,
    in_words,
    merged,
    sections,
    validation_in_words,
)
from iclops.report.numbers import number

_CONDITIONS = {"dirichlet": "u = 0", "neumann": "no flux", "robin": "an outward flux of κu"}
_GIVEN = {
    "dirichlet": "u = {}",
    "neumann": "an inward flux of {}",
    "robin": "an inward flux of {} − κu",
}
_CALIBRATION = (
    "Bayesian calibration, which is not a transformer. It knows the PDE and the law of its "
    "coefficients, infers those from the prompt, and solves on the whole mesh. ‘Untrained’ knows "
    "neither, and is the least-squares fit of least norm in the basis"
)
_BASES = {
    "sine": "in d = {dim} sines on [0, 1]",
    "p1": "in piecewise linear elements on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "p2": "in piecewise quadratic elements on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "fd": "by finite differences on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "eigen": "in the first d = {dim} eigenfunctions of the mesh ‘{mesh}’",
}


def describe(points: list[Settings], sentences: dict[str, str]) -> dict[str, str]:
    sentences = sentences | _BASES
    points = [point | {"tasks": _with_pde_words(point["tasks"], sentences)} for point in points]
    tasks = in_words(sections(points, "tasks"), sentences)
    covariates = in_words(sections(points, "covariates"), sentences)
    noise = merged(sections(points, "covariates"))["label_noise"]
    built_in = [each for each in sections(points, "covariates") if each["family"] in sentences]
    mean = either(number(each.get("mean", 0), 6) for each in built_in or [{}])
    task = "map y = Wx" if "outputs" in points[0]["tasks"] else "system Ay = x"
    test = merged(sections(points, "test"))
    priors = [point for point in points if point["model"]["architecture"] == "learned_prior"]
    stepped = [point for point in points if point not in priors]
    calibrating = [point for point in priors if point["model"].get("calibrates")]
    if calibrating:
        matrices = sentences["learned_prior"] if len(calibrating) < len(priors) else ""
        sentences["learned_prior"] = ". Or: ".join(filter(None, [_CALIBRATION, matrices]))
    priors = [point for point in priors if point not in calibrating]
    ways = (_training, stepped), (_learning, priors), (_no_training, calibrating)
    return {
        "Tasks": f"A task is a linear {task}, and U(a, b) is the uniform law. Here {tasks}.",
        "Prompts": "A prompt is pairs (x, y) of one task. From it a model predicts the y of a "
        f"new x, the query. The x are called covariates, and {covariates}."
        + ("" if mean == "0" else f" Each coordinate of x has the mean {mean}.")
        + ("" if noise == "0" else f" A prompt's y have noise of standard deviation {noise}."),
        "Model": f"{in_words(sections(points, 'model'), sentences)}.",
        "Training": " ".join(way(alike) for way, alike in ways if alike),
        "Test": f"{test['tasks']} new tasks for each seed, on prompts of m = "
        f"{test['prompt_length']} pairs. All methods get the same prompts." + _measured(points[0]),
    }


def _with_pde_words(tasks: Settings, sentences: dict[str, str]) -> Settings:
    """The settings of a PDE, with the phrases that its template needs."""
    if tasks["family"] not in ("elliptic", "weak_form"):
        return tasks

    def field(settings: Settings) -> str:
        mean = ", ".join(number(each, 6) for each in settings.get("mean", ())) or "0"
        return in_words([settings | {"mean": mean}], sentences)

    def fields(named: dict[str, Settings]) -> str:
        return "; ".join(f"{name} is {field(each)}" for name, each in named.items())

    conditions = []
    for tag, boundary in tasks["boundaries"].items():
        where = "the rest of the boundary" if tag == "rest" else f"‘{tag}’"
        robin = f" (κ is {field(boundary['coefficient'])})" if boundary["coefficient"] else ""
        said = _CONDITIONS[boundary["condition"]]
        if any(given := as_list(boundary.get("value") or boundary.get("flux") or ())):
            size = ", ".join(number(each, 6) for each in given)
            said = _GIVEN[boundary["condition"]].format(f"({size})" if given[1:] else size)
        conditions.append(f"{said} on {where}{robin}")
    more = [f"The velocity b is {field(tasks['velocity'])}."] if tasks.get("velocity") else []
    if "coefficients" in tasks:
        more.append(f"Of the coefficients, {fields(tasks['coefficients'])}.")
    more += [f"In ‘{tag}’, {fields(named)}." for tag, named in tasks["materials"].items() if named]
    if step := tasks["time_step"]:
        more.append(f"A task is one implicit Euler step of length {number(step, 6)}.")
    advects = tasks.get("velocity") or any("velocity" in m for m in tasks["materials"].values())
    operator = f"∇·(a∇u) + {'b·∇u + ' if advects else ''}Vu"
    phrases = {
        "equation": f"∂u/∂t − {operator} = 0" if step else f"−{operator} = f",
        "source": "the earlier u" if step else "f",
        "boundaries": either(conditions or ["u = 0 on the boundary"], "and"),
        "more": "".join(f" {sentence}" for sentence in more),
    }
    worded = "materials", "coefficients", "velocity"
    return {key: value for key, value in tasks.items() if key not in worded} | phrases


def _measured(point: Settings) -> str:
    test, text = point["test"], ""
    if test.get("pool"):
        text += " The shift ‘On the pool’ has the model's own training tasks, with new prompts."
    if test.get("sensors"):
        text += (
            f" Each solution is read at {test['sensors']:,} random nodes, with noise of "
            f"{number(100 * test['noise'])}% of the readings' root mean square."
        )
    if point["tasks"].get("space", {}).get("basis") == "eigen":
        text += (
            " Errors are on the whole mesh, where answers in the basis get the static correction. "
            "The theory's error floors and excess errors alone are within the basis."
        )
    return text


def _no_training(points: list[Settings]) -> str:
    return "Calibration needs none, since the settings state its prior."


def _learning(points: list[Settings]) -> str:
    train = merged(sections(points, "train"))
    return (
        f"The prior is learned from up to N = {train['tasks']} tasks. A share of up to "
        f"{train['validation']} of them is set aside to choose its settings, on prompts of n = "
        f"{train['prompt_length']} pairs, and to calibrate its error bounds."
    )


def _training(points: list[Settings]) -> str:
    ways: dict[str, list[Settings]] = {}
    for point in points:
        if point["model"]["architecture"] != "one_layer":
            way = "{steps} steps of {optimiser} at a rate of {rate}, each on {batch} new prompts"
        elif point["train"]["optimiser"] == "lbfgs":
            way = "L-BFGS until it converges, for at most {steps} steps, from (P, Q) = {start}"
        else:
            way = (
                "{steps} full-batch steps of {optimiser} at a rate of {rate}, from (P, Q) = {start}"
            )
        ways.setdefault(way, []).append(point["train"])
    train = merged(sections(points, "train"))
    steps = "; or by ".join(way.format_map(merged(trains)) for way, trains in ways.items())
    text = (
        f"N = {train['tasks']} tasks, with prompts of n = {train['prompt_length']} pairs. "
        f"The squared error is minimised by {steps}."
    )
    if any(point["train"]["start"] == "diagonal" for point in points):
        text += f" K is diagonal, with entries from {train['start_scale']} · U(1, 2)."
    return text + validation_in_words(train)
