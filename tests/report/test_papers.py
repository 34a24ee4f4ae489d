from iclops.report.papers import overview
from iclops.report.wording import tallies


def claim(item, verdict, paper="linear-systems", **more):
    return {"item": item, "verdict": verdict, "paper": paper, "uninformative": False} | more


CLAIMS = [
    claim("Figure 1", "holds"),
    claim("Figure 1", "holds", uninformative=True),
    claim("Figure 4", "holds"),
    claim("Figure 4", "differs", measured=-1.6),
    claim("Section 2.2", "differs"),
    claim("Figure 2", "undefined"),
    claim("Figure 1", "differs", paper=""),
]


def test_each_item_of_a_paper_gets_a_line_that_our_own_claims_do_not_touch():
    ((_, lines),) = overview(CLAIMS)
    by_name = {line.item.name: line for line in lines}
    assert {name: line.outcome for name, line in by_name.items() if line.claims} == {
        "Figure 1": "reproduced",
        "Figure 2": "no verdict",
        "Figure 4": "partly reproduced",
        "Theorem 1": "partly reproduced",
        "Section 2.2": "not reproduced",
    }
    assert by_name["Figure 4"].telling["measured"] == -1.6
    assert (by_name["Figure 1"].held, by_name["Figure 1"].uninformative) == (2, 1)
    assert not by_name["Theorem 5"].claims


def test_the_papers_claims_are_counted_apart():
    theirs, ours = tallies(CLAIMS)
    assert theirs.startswith("The papers' claims: 3 hold, 2 differ and 0 are")
    assert ours.startswith("This study's own claims: 0 hold, 1 differs and 0 are")
