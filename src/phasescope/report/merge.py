"""The page of a merge: every candidate against the best checkpoint, and the trade-off."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from phasescope.analysis.merging import Contest, Trial
from phasescope.core.difference import Difference
from phasescope.core.wording import listing, readings
from phasescope.report import text
from phasescope.report.page import asset, file_name, relative_names, render_page, render_template
from phasescope.report.ruler import Ruler
from phasescope.report.text import Verdict
from phasescope.report.text.remedies import merge_verdict


class Candidate(NamedTuple):
    """One set of weights that was judged.

    Attributes:
        trial: Its shares and scores.
        title: What it is, in a few words.
        parts: The checkpoints in it, where the title does not name them.
        role: "winner", "best" for the best checkpoint, "base", or else "".
        values: Its score on each probe, as text.
        gain: From the best checkpoint to it, unless it is that or the base.
        losses: For each further probe, whether it is surely worse than the reference there.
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
    found = candidates(contest)
    ends = [end for one in found if one.gain for end in (one.gain.low, one.gain.high)]
    body = render_template(
        "merge.html",
        words=merge_words(contest, path),
        contest=contest,
        candidates=found,
        gains=Ruler.over([0, *ends]),
        rulers=[
            Ruler.over(one.trial.scores[place].value for one in found)
            for place in range(len(contest.scorers))
        ],
        text=text,
    )
    styles = [asset(f"styles/{name}.css") for name in ("verdict", "standings")]
    return render_page("A merge of checkpoints", body, styles=styles)


def merge_words(contest: Contest, path: str) -> Verdict:
    """The verdict with short names in place of paths, since it is handed on."""
    names = {path: file_name(path)} | _short_names(contest)

    def short(sentence: str) -> str:
        for name in sorted(names, key=len, reverse=True):
            sentence = sentence.replace(name, names[name])
        return sentence

    headline, summary, findings = merge_verdict(contest, path)
    findings = {label: short(finding) for label, finding in findings.items()}
    return Verdict(short(headline), short(summary), findings)


def candidates(contest: Contest) -> list[Candidate]:
    """All that was judged, the best on the first probe first."""
    best, reference, names = contest.best, contest.reference, _short_names(contest)
    base = None if reference is best else next(iter(reference.shares))
    trials = sorted([best, *contest.rivals, *[reference] * bool(base)], key=contest.cost)
    columns = [
        readings(*(trial.scores[place].value for trial in trials))
        for place in range(len(contest.scorers))
    ]
    roles = {id(reference): "base", id(best): "best", id(contest.winner): "winner"}
    return [
        Candidate(
            trial,
            *_described(trial, names, base),
            role=roles.get(id(trial), ""),
            values=[column[place] for column in columns],
            gain=None if trial is best or trial is reference else contest.gain(trial),
            losses=[change.effect == "worse" for change in contest.changes(trial)],
        )
        for place, trial in enumerate(trials)
    ]


def _described(trial: Trial, names: Mapping[str, str], base: str | None) -> tuple[str, str]:
    tuned = [names[name] for name in trial.shares if name != base]
    if len(trial.shares) == 1:
        return names[next(iter(trial.shares))], ""
    title, parts = (f"mean of {len(tuned)}", listing(tuned, 20)) if tuned[1:] else (tuned[0], "")
    if base is None or base not in trial.shares:
        return title.capitalize(), parts
    return f"{trial.shares[base]:.0%} base, {1 - trial.shares[base]:.0%} {title}", parts


def _short_names(contest: Contest) -> dict[str, str]:
    """Each checkpoint's last name, or else as much of its path as tells all apart."""
    trials = (contest.best, contest.reference, *contest.rivals)
    names = list(dict.fromkeys(name for trial in trials for name in trial.shares))
    short = [PurePath(name).name for name in names]
    short = short if len(set(short)) == len(names) else relative_names(names)
    return dict(zip(names, short, strict=True))
