"""The papers' figures and theorems, and what a study's claims say of each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from iclops.report.claims import WORST_FIRST

Claim = dict[str, Any]


class Item(NamedTuple):
    name: str
    subject: str
    also: tuple[str, ...] = ()
    """The other items whose claims test it."""
    untested: str = "No finished experiment has a claim on it"


class Paper(NamedTuple):
    title: str
    items: tuple[Item, ...] = ()


_IN_FULL = "It needs a download; see config/full.yaml"

PAPERS = {
    "linear-systems": Paper(
        "In-Context Learning of Linear Systems",
        (
            Item("Figure 1", "Rates in n, m and N, on matrices"),
            Item("Figure 2", "Shifts, on matrices"),
            Item("Figure 3", "Matrices that are not diverse"),
            Item("Figure 4", "Rates in n, m and N, on a PDE"),
            Item("Figure 5", "Shifts, on a PDE"),
            Item("Figure 6", "PDEs that are not diverse"),
            Item("Theorem 1", "The error in domain", ("Figure 1", "Figure 4")),
            Item("Theorem 2", "The error under task shifts"),
            Item("Theorem 3", "Conditions for diversity", ("Theorem 3(1)", "Theorem 3(2)")),
            Item("Theorem 4", "The error under covariate shifts"),
            Item("Theorem 5", "Operators", untested="Its constants are unknown; see Corollary 2"),
            Item("Corollary 1", "The worst task's error"),
            Item("Corollary 2", "The error for an elliptic PDE"),
            Item("Proposition 1", "Tasks that commute", ("Propositions 1 and 3(2)",)),
            Item("Proposition 2", "The minimisers", untested="It is an algebraic identity"),
            Item(
                "Proposition 3", "Diagonal tasks", ("Proposition 3(1)", "Propositions 1 and 3(2)")
            ),
            Item("Section 2.2", "The blocks that the layer drops"),
        ),
    ),
    "optimal-transport": Paper(
        "In-Context Operator Learning on the Space of Probability Measures",
        (
            Item("Figure 1", "The architecture", untested="It is a diagram"),
            Item("Figure 2", "Gaussians with varying means"),
            Item("Figure 3", "Gaussians with varying variances"),
            Item("Figure 4", "MNIST", ("Figures 4 and 8",)),
            Item("Figure 5", "Fashion-MNIST", ("Figures 5 and 9",), _IN_FULL),
            Item("Figure 6", "ModelNet10", ("Figures 6 and 10",), _IN_FULL),
            Item("Figure 7", "Scaling in the prompt length"),
            Item("Table 1", "MMD² on the three data sets", untested=_IN_FULL),
            Item("Theorem 1", "The generalisation gap"),
            Item("Theorem 2", "The excess loss", ("Figure 7",)),
            Item("Theorem 3", "The map's error"),
            Item("Proposition 1", "Gaussian transport by one layer"),
        ),
    ),
}


class Line(NamedTuple):
    item: Item
    claims: list[Claim]

    @property
    def telling(self) -> Claim:
        """The first claim of those with the worst verdict."""
        return min(self.claims, key=lambda claim: WORST_FIRST.index(claim["verdict"]))

    @property
    def held(self) -> int:
        return sum(claim["verdict"] == "holds" for claim in self.claims)

    @property
    def uninformative(self) -> int:
        """Of the claims that hold: those that the untrained model meets too."""
        return sum(c["verdict"] == "holds" and bool(c["uninformative"]) for c in self.claims)

    @property
    def outcome(self) -> str:
        if (verdict := self.telling["verdict"]) == "differs":
            return "partly reproduced" if self.held else "not reproduced"
        return {"holds": "reproduced", "undefined": "no verdict"}.get(verdict, "inconclusive")


def title_of(paper: str) -> str:
    return PAPERS.get(paper, Paper(paper)).title


def overview(claims: list[Claim]) -> Iterator[tuple[str, list[Line]]]:
    """For each paper that a claim names: a line for each item, listed here or claimed."""
    for paper in dict.fromkeys(claim["paper"] for claim in claims if claim["paper"]):
        made = [claim for claim in claims if claim["paper"] == paper]
        items = PAPERS.get(paper, Paper(paper)).items
        listed = {name for item in items for name in (item.name, *item.also)}
        others = dict.fromkeys(claim["item"] for claim in made if claim["item"] not in listed)
        lines = [
            Line(item, [claim for claim in made if claim["item"] in (item.name, *item.also)])
            for item in (*items, *(Item(name, "") for name in others))
        ]
        yield title_of(paper), lines
