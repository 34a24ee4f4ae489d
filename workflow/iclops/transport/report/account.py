"""A transport experiment in words, and the definitions of its baselines and metrics."""

from iclops.report.describing import UNSET, Settings, either, in_words, merged, sections

TEMPLATES = {
    "gaussian": "a Gaussian in d = {dim} dimensions, whose coordinates are independent, with means "
    "{mean} and variances {variance}; U(a, b) is drawn uniformly for each task. One variance "
    "serves all coordinates: {isotropic}. Of those numbers, k = {intrinsic_dim} vary between tasks",
    "convex": "the image of a standard Gaussian in d = {dim} dimensions under the gradient of a "
    "random convex function, which makes {clusters} clusters (separation {separation}, sharpness "
    "{sharpness})",
    "cross_attention": "Self-attention over the prompt, then cross-attention from each query x, "
    "which gives T(x). It has {heads} heads, and its width is {width}",
    "linear_attention": "T(x) = Q · mean(φ(y) φ(y)ᵀ) · Qᵀ x, where the mean is over the prompt's "
    "target samples y, and the matrix Q and a ReLU network φ of width {width} are learned",
    "equivariant": "{layers} Sinkhorn steps, written as attention layers on the whitened prompt. "
    "It learns their temperatures, a blend with the identity and a shrinkage of the covariance",
    "two_sided": "It starts from the map between two Gaussians, and refines that in {layers} "
    "layers. Each matches the two samples by Sinkhorn steps, and corrects each point by a sum of "
    "vectors whose weights a network of width {width} reads from their lengths and angles",
    "mixtures": "a random mixture, and its image under the gradient of a random convex function "
    "(dimension {dim}, modes {modes}, nonlinearity {nonlinearity}; what is not set is drawn for "
    "each pair)",
    "w2_benchmark": "the pair of the Wasserstein-2 benchmark (Korotin et al.) in d = {dim} "
    "dimensions",
    "groups": "two of the groups in {path}",
}
_SOURCES = {
    "gaussian": "the standard Gaussian",
    "uniform": "uniform on a cube, with unit variances",
}
_KERNELS = {"mmd": "Gaussian kernels", "quadratic": "the kernel ⟨x, y⟩²"}

BASELINES = {
    "gaussian_plugin": "The optimal map to the Gaussian that has the prompt's mean and covariance. "
    "Beside a two-sided model it estimates the source's too, with a ridge that training pairs "
    "choose.",
    "entropic": "The map of Sinkhorn's plan to the prompt. Training tasks choose its ε.",
    "nearest_neighbour": "The exact plan to the prompt, at the source point nearest to the query.",
    "resample": "Points of the prompt itself, drawn with replacement.",
    "no_prompt": "The mean of the training tasks' Gaussian plug-in maps. It ignores the prompt. "
    "Beside a two-sided model, it leaves each point where it is.",
    "floor": "True samples of the target, from the training split of a data set. No method can "
    "expect a better score.",
}

METRICS = {
    "map_error": "E‖T(x) − T*(x)‖², where T* is the optimal map.",
    "l2_uvp": "The unexplained variance percentage: the map error over the target's variance.",
    "excess_loss": "The model's loss, less the least that is possible with a known covariance.",
    "mmd2": "The squared maximum mean discrepancy between generated and true samples, under five "
    "Gaussian kernels whose widths come from the true ones. It is unbiased, so it can be negative. "
    "Figures and tables multiply it by 100, and claims do not.",
    "mmd2_pooled": "The same, with widths that come from both samples together.",
    "generalisation_gap": "|MMD² on new tasks − MMD² on the training tasks|, from fresh samples.",
    "c2st": "How often a classifier tells generated from true samples. 0.5 is ideal.",
    "class_fidelity": "The share of generated samples that are classed as the prompt's.",
    "label_accuracy": "The share of the moved points whose five nearest neighbours in the target "
    "vote for the label that they had in the source.",
    "novelty": "The distance from generated samples to the nearest point of the prompt, over that "
    "from true samples. Copies give 0.",
    "transport_cost": "E‖T(x) − x‖².",
    "unconverged": "The share of the prompts on which Sinkhorn's steps did not converge.",
    "seconds": "The time that one test task takes.",
    "training_loss": "The mean loss of the last 50 steps.",
}


def describe(points: list[Settings]) -> dict[str, str]:
    if points[0]["model"]["architecture"] == "two_sided":
        return _describe_two_sided(points)
    families = sections(points, "tasks")
    classes = [each for each in families if each["family"] == "dataset"]
    synthetic = [each for each in families if each["family"] != "dataset"]
    targets = [*map(_classes, classes), *([in_words(synthetic, TEMPLATES)] if synthetic else [])]
    source = either(_SOURCES.get(f["source"], f"the table {f['source']}") for f in families)
    model = in_words(sections(points, "model"), TEMPLATES)
    test = merged(sections(points, "test"))
    tested = "prompts for each class and seed" if classes else "new tasks for each seed"
    return {
        "Tasks": f"A task is a target distribution. Here it is {either(targets)}.",
        "Prompts": "A prompt is samples of the target, and as many of the source. From it a model "
        "makes a map T that should move the source onto the target at least cost. "
        f"The source is {source}.",
        "Model": f"{model.replace(UNSET, '64, or 128 beyond 8 dimensions')}.",
        "Training": _training(sections(points, "train"), bool(classes)),
        "Test": f"{test['tasks']} {tested}, with m = {test['prompt_length']} samples a prompt. "
        "All methods get the same prompts, and are scored against samples that none has seen.",
    }


def _describe_two_sided(points: list[Settings]) -> dict[str, str]:
    families = sections(points, "tasks")
    pairs = in_words(families, TEMPLATES)
    if families[0]["family"] not in ("mixtures", "groups"):
        pairs = f"{either(_SOURCES[family['source']] for family in families)}, and {pairs}"
    test = merged(sections(points, "test"))
    tested = "prompts for each pair of groups" if families[0]["family"] == "groups" else "new pairs"
    return {
        "Tasks": f"A task is a pair of distributions, a source and a target. Here it is {pairs}.",
        "Prompts": "A prompt is samples of both, drawn apart. From it a model makes a map T that "
        "should move the source onto the target at least cost.",
        "Model": f"{in_words(sections(points, 'model'), TEMPLATES)}.",
        "Training": _training(sections(points, "train"), False),
        "Test": f"For each seed, {test['tasks']} {tested}, with m = {test['prompt_length']} "
        "samples a side. All methods get the same prompts, and are scored on new points.",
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
