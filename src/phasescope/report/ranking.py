"""The page of unrelated models: their order on each probe, and where they disagree."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from phasescope.analysis.comparison import Ranking, Standing
from phasescope.analysis.scoring import Scorer
from phasescope.report import text
from phasescope.report.lists import Item, Listing, pack_lists
from phasescope.report.page import PAGE_BYTES, asset, render_page, render_template
from phasescope.report.panels import ranked_figures, rival_label, two_values, without_paths
from phasescope.report.ruler import Ruler


class Lead(NamedTuple):
    """The examples on which one model does better than another."""

    winner: str
    listing: Listing


def render_rankings(rankings: Mapping[str, Ranking]) -> str:
    """The HTML of the page, given each named probe's ranking."""
    rankings = {probe: without_paths(ranking) for probe, ranking in rankings.items()}
    leads = {
        (probe, one.name): list(_leads(ranking.scorer, ranking.standings[0], one))
        for probe, ranking in rankings.items()
        for one in ranking.standings[1:]
    }
    listings = [lead.listing for pair in leads.values() for lead in pair]
    body = render_template(
        "ranking.html",
        rankings=rankings,
        leads=leads,
        listings=listings,
        ranked_figures=ranked_figures,
        ruler_over=Ruler.over,
        text=text,
    )
    return render_page(
        f"{len(next(iter(rankings.values())).standings)} models, ranked",
        body,
        styles=[asset(f"styles/{name}.css") for name in ("verdict", "standings", "lists")],
        scripts=[asset(f"scripts/{name}.js") for name in ("basics", "lists")],
        data={"lists": pack_lists(listings, PAGE_BYTES - len(body.encode()))},
    )


def _leads(scorer: Scorer, best: Standing, other: Standing) -> Iterator[Lead]:
    subject, value = ("Query", "Rank") if scorer.kind == "retrieval" else ("Example", "Score")
    answer = {"retrieval": "Right answer", "pairs": "Paired with"}.get(scorer.kind, "Class")
    labels, images = (answer, rival_label(scorer)), scorer.probe.thumbnails
    for winner, loser in ((best, other), (other, best)):
        if rows := scorer.losers(winner.score, loser.score, None):
            items = [Item(x.name, (x.answer, x.outranked_by), two_values(x)) for x in rows]
            heads = f"{value} in {winner.name}", f"{value} in {loser.name}"
            pictures = [] if images is None else [images[one.row] for one in rows]
            yield Lead(winner.name, Listing(subject, labels, heads, items, pictures))
