"""Put short steps into few jobs. The store still holds each step apart.

A **batch** is steps of one rule that one job computes, and a **stack** is those of them that it
computes at once. The job is that of the batch's last step, its **leader**. Since that is stored
last, its manifest stands for them all among the inputs of later jobs.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

from iclops.pipeline.plan.study import Plan
from iclops.pipeline.step import Step

Batch = list[list[str]]
"""The addresses in each stack."""

_RULES = ("generate", "discretise", "train", "evaluate")  # none has an input of its own rule
_LEAST_SECONDS, _LOCAL_SECONDS, _CLUSTER_SECONDS = 3, 30, 90
_LARGEST_STACK = 16


def plan_batches(plan: Plan, missing: Collection[str], cores: int | None) -> dict[str, Batch]:
    """The batches of the `missing` steps, by leader. A cluster has no number of `cores`."""
    short = {a: step for a, step in plan.steps.items() if a in missing and _is_short(step)}
    limit: float = _CLUSTER_SECONDS
    if cores:  # each should get several jobs
        share = sum(step.resources.seconds for step in short.values()) / (4 * cores)
        limit = min(max(share, _LEAST_SECONDS), _LOCAL_SECONDS)
    groups: dict[Hashable, dict[str, Step]] = defaultdict(dict)
    for address, step in short.items():
        # A step that fails must hold up no experiment that does not need it.
        users = tuple(step.key in each.steps for each in plan.experiments)
        groups[step.rule, users][address] = step
    stacks = not plan.study.settings.tensorboard  # a stack has one curve for all its members
    batches = (batch for group in groups.values() for batch in _deal(group, limit, stacks))
    return {batch[-1][-1]: batch for batch in batches if sum(map(len, batch)) > 1}


def _is_short(step: Step) -> bool:
    """A user's code gets a process of its own, in which the files that it opens are noted."""
    is_quick = step.resources.seconds < _LOCAL_SECONDS and not step.resources.large
    is_quick &= step.resources.processes == 1
    return step.rule in _RULES and is_quick and not step.runs_own_code


def _deal(steps: Mapping[str, Step], limit: float, stacks: bool) -> Iterator[Batch]:
    shapes: dict[Hashable, list[str]] = defaultdict(list)
    for address, step in steps.items():
        shapes[(stacks and step.shape) or address].append(address)
    batch: Batch = []
    seconds = 0.0
    for addresses in shapes.values():
        each = steps[addresses[0]].resources.seconds
        for stack in _evenly(addresses, min(_LARGEST_STACK, max(1, int(limit / each)))):
            if batch and seconds + each * len(stack) > limit:
                yield batch
                batch, seconds = [], 0.0
            batch.append(stack)
            seconds += each * len(stack)
    yield batch


def _evenly(addresses: list[str], most: int) -> list[list[str]]:
    count = -(-len(addresses) // most)
    return [addresses[first::count] for first in range(count)]


def leaders_of(batches: Mapping[str, Batch]) -> dict[str, str]:
    return {a: leader for leader, batch in batches.items() for stack in batch for a in stack}


def add_batches(plan: Plan, specs: Mapping[str, Any], batches: Mapping[str, Batch]) -> None:
    """Say in each spec which steps its job computes, and which steps' jobs it waits for."""
    leaders = leaders_of(batches)
    for address, spec in specs.items():
        spec["batch"] = batch = batches.get(address, [[address]])
        inputs = (each for stack in batch for a in stack for each in specs[a]["inputs"].values())
        spec["waits_for"] = list(dict.fromkeys(leaders.get(each, each) for each in inputs))
        if address in batches:
            spec["mem_mb"] = max(_mem_mb([plan.steps[a] for a in stack]) for stack in batch)


def _mem_mb(stack: list[Step]) -> int:
    return stack[0].resources.plus(sum(step.resources.held for step in stack[1:])).mem_mb
