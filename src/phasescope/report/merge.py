"""The page of a merge: every candidate against the best checkpoint, and the trade-off."""

from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from phasescope.analysis.merging import Contest, Shares, Trial
from phasescope.core.difference import Difference
from phasescope.core.wording import listing, readings
from phasescope.report import text
from phasescope.report.page import asset, file_name, relative_names, render_page, render_template
from phasescope.report.ruler import Ruler
from phasescope.report.text.remedies import merge_name, merge_verdict


class Candidate(NamedTuple):
    """One set of weights that was judged.

    Attributes:
        trial: Its shares and scores.
        title: What it is, in a few words.
        parts: The checkpoints in it, where the title does not name them.
        role: "winner", "best" for the best checkpoint, "base", or else "".
        values: Its score on each probe, as text.
        gain: From the best checkpoint to it, unless it is that, or a base that cannot win.
        losses: For each further probe, whether its loss there bars it from winning.
    """

    trial: Trial
    title: str
    parts: str
    role: str
    values: list[str]
    gain: Difference | None
    losses: list[bool]


def render_merge(contest: Contest, path: str) -> str:
    """The HTML of the page. `path` leads to the weights to ship."""
    contest = with_short_names(contest)
    found = _candidates(contest)
    ends = [end for one in found if one.gain for end in (one.gain.low, one.gain.high)]
    body = render_template(
        "merge.html",
        words=merge_verdict(contest, file_name(path)),
        contest=contest,
        candidates=found,
        way_back=_way_back(contest, found),
        gains=Ruler.over([0, *ends]),
        rulers=[
            Ruler.over(one.trial.scores[place].value for one in found)
            for place in range(len(contest.scorers))
        ],
        text=text,
    )
    styles = [asset(f"styles/{name}.css") for name in ("verdict", "standings")]
    title = " · ".join(["A merge of checkpoints", *filter(None, contest.scorers)])
    return render_page(title, body, styles=styles)


def with_short_names(contest: Contest) -> Contest:
    """With each checkpoint under its last name, or as much of its path as tells all apart."""
    trials = (contest.best, contest.reference, *contest.rivals)
    names = list(dict.fromkeys(name for trial in trials for name in trial.shares))
    last = [PurePath(name).name for name in names]
    short = dict(
        zip(names, relative_names(names) if len({*last}) < len(last) else last, strict=True)
    )
    best, reference, *rivals = (
        trial._replace(shares={short[name]: share for name, share in trial.shares.items()})
        for trial in trials
    )
    reference = best if contest.reference is contest.best else reference
    base = contest.base and short[contest.base]
    return replace(contest, best=best, reference=reference, rivals=rivals, base=base)


def _candidates(contest: Contest) -> list[Candidate]:
    """All that was judged, the best on the first probe first."""
    best, reference = contest.best, contest.reference
    trials = sorted(
        [best, *contest.rivals, *[reference] * (reference is not best)], key=contest.cost
    )
    columns = [
        readings(*(round(trial.scores[place].value, 4) for trial in trials))
        for place in range(len(contest.scorers))
    ]
    roles = {id(reference): "base", id(best): "best", id(contest.winner): "winner"}
    paired = {id(trial) for trial in contest.entrants if trial is not best}
    return [
        Candidate(
            trial,
            *_described(trial.shares, contest.base),
            role=roles.get(id(trial), ""),
            values=[column[place] for column in columns],
            gain=contest.gain(trial) if id(trial) in paired else None,
            losses=[guard.bars for guard in contest.guards(trial)],
        )
        for place, trial in enumerate(trials)
    ]


def _way_back(contest: Contest, candidates: list[Candidate]) -> list[Trial]:
    """The mixes with the base, by their share of it, and then the base itself."""
    base = contest.base or ""
    mixes = (one.trial for one in candidates if one.trial.shares.get(base, 0) > 0)
    return sorted(mixes, key=lambda trial: trial.shares[base])


def _described(shares: Shares, base: str | None) -> tuple[str, str]:
    if len(shares) == 1:
        return next(iter(shares)), ""
    tuned = [name for name in shares if name != base]
    return merge_name(shares, base).removeprefix("the ").capitalize(), listing(tuned, len(tuned))
