"""A systems experiment in words, and the definitions of its baselines and metrics."""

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

TEMPLATES = {
    "rotated": "A = U D Uᵀ of size d = {dim}, with U a uniformly random rotation, and D diagonal "
    "with entries from U({low}, {high})",
    "diagonal": "A is diagonal, of size d = {dim}, with entries from U({low}, {high})",
    "scalar": "A = cI of size d = {dim}, with c from U({low}, {high})",
    "file": "A is a matrix from {path}, of which a share of {test_share} is kept for testing",
    "elliptic": "A discretises {equation}, with {boundaries}, {space}; x is the load vector of "
    "{source}, and y holds the coefficients of u. The diffusion a is {diffusion}. The potential V "
    "is {potential}.{more} Errors are in the H¹ norm",
    "weak_form": "A discretises the bilinear form {form} for a {unknown} u, with {boundaries}, "
    "{space}; x is the load vector of {source}, and y holds the coefficients of u.{more} Errors "
    "are in the H¹ norm",
    "sine": "in d = {dim} sines on [0, 1]",
    "p1": "in piecewise linear elements on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "p2": "in piecewise quadratic elements on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "fd": "by finite differences on the mesh ‘{mesh}’, with d = {dim} unknowns",
    "eigen": "in the first d = {dim} eigenfunctions of the mesh ‘{mesh}’",
    "constant": "{value}",
    "lognormal": "{scale} · exp({amplitude} · g), where g is a Gaussian field with the covariance "
    "(−Δ + α)^−β, α = {alpha} and β = {beta} (a smaller β is rougher)",
    "piecewise": "piecewise constant, with values from U({low}, {high}) on a grid of {cells} along "
    "each axis",
    "flow": "a mean of ({mean}), plus a uniform Gaussian drift of standard deviation {drift}, plus "
    "Gaussian eddies of speed {eddies}",
    "white": "x is white noise: its covariance Σ is I for matrices, and the mass matrix for a PDE",
    "equicorrelated": "x ~ N(0, Σ), with unit variances and the correlation ρ = {rho} between any "
    "two coordinates",
    "smooth": "x is the load of a Gaussian source f with the covariance (−Δ + α)^−β, α = {alpha} "
    "and β = {beta}; Σ is the covariance of x",
    "one_layer": "One linear attention layer, ŷ = P · mean(y xᵀ) · Q x, where the mean is over the "
    "prompt, and the d × d matrices P and Q are learned",
    "full_layer": "One linear attention layer on the tokens (x, y), with all entries of its "
    "2d × 2d matrices P and Q learned. Of their d × d blocks, the usual layer keeps P₂₂ and Q₁₁",
    "deep": "{layers} linear attention layers. Each takes a gradient step on the labels and a "
    "Newton-Schulz step on the covariates, and learns their two sizes. The prompt's covariance is "
    "scaled to norm 1: {normalize}",
    "transformer": "A softmax transformer of {layers} layers, width {width} and {heads} heads. "
    "Each pair (x, y) is a token, and so is the query. It reads the samples, not their moments",
    "learned_prior": "A learned prior, which is a Bayesian linear estimator and not a transformer. "
    "It holds a Gaussian law of A or of A⁻¹, and answers with that law's mean given the prompt's "
    "pairs. Untrained, it is the least-squares fit of least norm in whitened covariates",
}

BASELINES = {
    "oracle": "One layer with P = I and Q = Σ⁻¹ for the training covariance Σ, which is the "
    "theory's answer for endless prompts. It is not trained.",
    "least_squares": "The linear map that fits the prompt's pairs best.",
    "ridge": "Least squares with a penalty, which is chosen on training tasks.",
    "no_prompt": "The training tasks' mean A⁻¹, applied to the query. Of all predictions that "
    "ignore the prompt, it has the least squared error.",
    "no_prompt+min_norm": "That mean, with the least change that fits the pairs. It is scored "
    "where m < d, since beyond that it is least squares.",
    "no_prompt+ridge": "That mean, with a ridge fit to what it leaves of the pairs. The penalty is "
    "chosen on training tasks. It is scored where m < d, or where the labels are noisy.",
    "transformer+chosen_pairs": "The learned prior on prompts of its own. The first pair is "
    "random, and it picks each later one among new random right-hand sides.",
}

METRICS = {
    "relative_error": "The mean of ‖ŷ − y‖ / ‖y‖ over test tasks, prompts and queries.",
    "relative_mse": "E‖ŷ − y‖² / E‖y‖². For one layer, the mean over prompts is exact.",
    "floor_mse": "The relative squared error as m → ∞, which no prompt length removes.",
    "worst_mse": "The greatest relative squared error of any one test task.",
    "worst_floor_mse": "The greatest error floor of any one test task.",
    "sampled_mse": "One layer's relative squared error on sampled prompts, which checks the "
    "closed form.",
    "prompt_mse": "The relative squared error on sampled prompts, less the error floor. It falls "
    "as 1/m for any weights at all.",
    "excess_mse": "The relative squared error at m = n, less that of the best P and Q.",
    "break_even_length": "The least m at which one layer's exact squared error is below that of "
    "ignoring the prompt. There is none if its error floor is higher.",
    "coverage": "The share of the queries whose relative error is within the model's own bound.",
    "error_bound": "The mean of that bound on the relative error.",
    "warned": "The share of the prompts that the learned prior says it cannot explain.",
    "prior_on_matrix": "1 if the validation tasks chose a prior on A, and 0 if on A⁻¹.",
    "prior_rank": "The number of principal components that they chose.",
    "prior_tasks": "The training tasks that the prior was learned from. Memory may limit them.",
    "validation_tasks": "The training tasks that were set aside to choose and to calibrate.",
    "validation_error": "The relative error on them, as a geometric mean over the prompt lengths.",
    "covariance_distance": "The operator norm of the test covariance Σ′ less the training one Σ.",
    "discretisation_mse": "The relative squared error of the exact discrete solution, against the "
    "solution on a much finer mesh.",
    "reference_mse": "The relative squared error of a prediction, against that finer solution.",
    "basis_error": "The relative error of the exact solution in the basis of eigenfunctions, "
    "against the solution on the whole mesh. No model in that basis can do much better.",
    "full_error": "The relative error of a prediction, against the solution on the whole mesh.",
    "cell_peclet": "The greatest |b|h / 2a in any cell of the first 32 test tasks, where h is the "
    "cell's length along b, over the elements' degree.",
    "block_ratio_p": "The norm of a block of P that the usual layer drops, over the one it keeps.",
    "block_ratio_q": "The same for Q.",
    "centraliser_dimension": "The dimension of the matrices that commute with A₁⁻¹A₂ for all "
    "training tasks A₁ and A₂. If it is 1, the tasks are called diverse.",
    "diversity_gap": "How far the next matrix is from commuting so. 0 means not diverse.",
    "diversity_gap_bound": "An upper bound on how far the next matrix is from commuting so.",
    "distinct_tasks": "The number of different matrices among the training tasks.",
    "training_loss": "The relative squared error on the training prompts, at the end.",
}


def describe(points: list[Settings]) -> dict[str, str]:
    points = [point | {"tasks": _with_pde_words(point["tasks"])} for point in points]
    tasks = in_words(sections(points, "tasks"), TEMPLATES)
    covariates = in_words(sections(points, "covariates"), TEMPLATES)
    noise = merged(sections(points, "covariates"))["label_noise"]
    test = merged(sections(points, "test"))
    priors = [point for point in points if point["model"]["architecture"] == "learned_prior"]
    stepped = [point for point in points if point not in priors]
    return {
        "Tasks": f"A task is a linear system Ay = x, and U(a, b) is the uniform law. Here {tasks}.",
        "Prompts": "A prompt is pairs (x, y) of one task. From it a model predicts the y of a "
        f"new x, the query. The x are called covariates, and {covariates}."
        + ("" if noise == "0" else f" A prompt's y have noise of standard deviation {noise}."),
        "Model": f"{in_words(sections(points, 'model'), TEMPLATES)}.",
        "Training": " ".join(
            way(alike) for way, alike in ((_training, stepped), (_learning, priors)) if alike
        ),
        "Test": f"{test['tasks']} new tasks for each seed, on prompts of m = "
        f"{test['prompt_length']} pairs. All methods get the same prompts.",
    }


def _with_pde_words(tasks: Settings) -> Settings:
    """The settings of a PDE, with the phrases that its template needs."""
    if tasks["family"] not in ("elliptic", "weak_form"):
        return tasks

    def field(settings: Settings) -> str:
        mean = ", ".join(number(each, 6) for each in settings.get("mean", ())) or "0"
        return in_words([settings | {"mean": mean}], TEMPLATES)

    def fields(named: dict[str, Settings]) -> str:
        return "; ".join(f"{name} is {field(each)}" for name, each in named.items())

    conditions = []
    for tag, boundary in tasks["boundaries"].items():
        where = "the rest of the boundary" if tag == "rest" else f"‘{tag}’"
        robin = f" (κ is {field(boundary['coefficient'])})" if boundary["coefficient"] else ""
        conditions.append(f"{_CONDITIONS[boundary['condition']]} on {where}{robin}")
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
    said = "materials", "coefficients", "velocity"
    return {key: value for key, value in tasks.items() if key not in said} | phrases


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
            way = "{steps} steps of Adam on all tasks at a rate of {rate}, from (P, Q) = {start}"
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
