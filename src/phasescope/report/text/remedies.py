"""The words for a gate, a merge, and recipes compared over seeds."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from phasescope.analysis.comparison import RunComparison
from phasescope.analysis.gate import Check
from phasescope.analysis.merging import Contest, Shares
from phasescope.analysis.scoring import RANKED_ROWS
from phasescope.core.wording import figure, listing, readings
from phasescope.report.text.comparison import rows_of
from phasescope.report.text.overall import CRITERION, Verdict
from phasescope.report.text.quality import amount, criterion, held_out, scored_by


def gate_verdict(candidate: str, against: str, checks: Sequence[Check]) -> Verdict:
    """Whether the candidate passes, and how it did on each probe."""
    failed = [one.name for one in checks if not (one.passed or one.rows_needed)]
    open_ = [one.name for one in checks if one.rows_needed]
    headline = f"Passed: {candidate} is no worse than {against}, within the margin"
    if failed:
        headline = f"Not passed: {candidate} is worse than {against} on {listing(failed)}"
    elif open_:
        headline = f"Not passed: {listing(open_)} cannot tell whether {candidate} is as good"
    rule = "To pass, the whole 95% interval of its loss must lie within the margin on every probe."
    findings = {f"On {one.name}": _checked(one) for one in checks}
    for one in checks[1:]:  # The criterion tells of the first probe's leaks.
        if len(one.scorer.probe.left_out):
            findings[f"On {one.name}"] += f" {held_out(one.scorer.probe)}"
    return Verdict(headline, rule, {CRITERION: scored_by(checks[0].scorer), **findings})


def _checked(check: Check) -> str:
    if check.difference is None:
        return "Failed. The candidate's embeddings are not finite."
    scorer, needed = check.scorer, check.rows_needed
    before, after = readings(check.reference, check.reference + check.difference.estimate)
    state = "Passed" if check.passed else "Cannot tell" if needed else "Failed"
    words = (
        f"{state}, at a margin of {figure(check.margin)}. The {scorer.title} goes from {before} "
        f"to {after}, which is {amount(check.difference)}."
    )
    if needed is None:
        return words
    words += f" If that holds, about {rows_of(scorer, needed)} would settle it."
    if scorer.kind == "labels" and needed > RANKED_ROWS:
        words += f" But at most {RANKED_ROWS:,} labelled rows are scored, so widen the margin."
    return words


def merge_verdict(contest: Contest, path: str) -> Verdict:
    """Whether a merge helps, what it is made of, and how it does on the further probes."""
    winner, scorer = contest.winner, contest.scorer
    (best,), (reference,) = contest.best.shares, contest.reference.shares
    merges = [one for one in contest.rivals if len(one.shares) > 1]
    stays = winner is contest.best or winner is contest.reference
    shown = min(merges, key=contest.cost, default=None) if stays else winner
    summary = f"The best checkpoint is {best}. No merge of it could be tried."
    if shown is not None:
        before, after = readings(contest.best.scores[0].value, shown.scores[0].value)
        who = "The winner" if shown is winner else "The best of them"
        summary = (
            f"The best checkpoint, {best}, has a {scorer.title} of {before}. "
            f"{len(merges)} {'merges were' if merges[1:] else 'merge was'} tried. "
            f"{who} has {after}, which is {amount(contest.gain(shown))}."
        )
    findings = {CRITERION: scored_by(scorer)}
    for of_best, of_winner in zip(*map(contest.guards, (contest.best, winner)), strict=True):
        sides = [f"the best checkpoint is {amount(of_best.change)}"] * (best != reference)
        sides += [f"the winner is {amount(of_winner.change)}"] * (not stays)
        if sides:
            findings[f"On {of_best.name}"] = f"Beside {reference}, {', and '.join(sides)}."
    if not contest.holds(contest.best):
        findings["The trade-off"] = _trade_off(contest, reference)
    if len(winner.shares) > 1:
        findings["Made of"] = _made_of(winner.shares, contest.base)
    if min(winner.shares.values()) < 0 and len(contest.scorers) == 1:
        findings["Take care"] = (
            "It goes further than training did, so it may also forget more. If the model has "
            "other uses, add a second probe of those."
        )
    if len(winner.shares) == 1:
        path = f"{path}. No model was written."
    if stays and any(contest.cost(one) < contest.cost(winner) for one in merges):
        path += " To get a merge that gains, allow its loss with --margin."
    findings["What to ship"] = path
    return Verdict(_outcome(contest), summary, findings)


def merge_name(shares: Shares, base: str | None) -> str:
    """A few words for a merge, such as "the mean of 5 checkpoints, with 25% of the base"."""
    tuned = [share for name, share in shares.items() if name != base]
    if not tuned:
        return "the base"
    words = f"the mean of {len(tuned)} checkpoints" if tuned[1:] else "one checkpoint"
    if len(set(tuned)) > 1:
        words = f"an extrapolation from {len(tuned)} checkpoints"
    if back := shares.get(base or "", 0):
        words += f", {'with' if back > 0 else 'less'} {abs(back):.0%} of the base"
    return words


def _made_of(shares: Shares, base: str | None) -> str:
    """The names by their shares. The folder that the checkpoints lie in is named only once."""
    paths = {name: PurePath(name) for name in shares if name != base}
    lines, groups = [f"It is {merge_name(shares, base)}."], defaultdict[str, list[str]](list)
    folder, *others = {path.parent for path in paths.values()}
    if together := len(paths) > 1 and not others and folder != PurePath():
        lines[0] += f" The checkpoints are in the folder {folder}."
    for name, share in shares.items():
        shown = paths[name].name if together and name in paths else name
        groups[f"{share:.1%}".replace("-", "−")].append(shown)
    for percent, names in groups.items():
        lines.append(f"{percent} of {'each of ' * (len(names) > 1)}{listing(names, len(names))}")
    return "\n".join(lines)


def _trade_off(contest: Contest, base: str) -> str:
    """The scores on the way from the best checkpoint back to the base."""
    mixes = [one for one in contest.rivals if one.shares.get(base, 0) > 0]
    mixes.sort(key=lambda one: one.shares[base])
    names = (f"With {one.shares[base]:.0%} of the base" for one in mixes)
    trials, lines = [contest.best, *mixes, contest.reference], []
    for name, trial in zip(["The best checkpoint", *names, "The base"], trials, strict=True):
        scores = zip(contest.scorers, trial.scores, strict=True)
        values = listing([f"{score.value:.3f} on {probe}" for probe, score in scores], 8)
        lines.append(f"{name}: {values}{' (the winner)' * (trial is contest.winner)}.")
    top, kept, start = map(contest.cost, (contest.best, contest.winner, contest.reference))
    if top < kept < start:
        share, probe = (start - kept) / (start - top), next(iter(contest.scorers))
        lines.append(f"So the winner keeps about {share:.0%} of the gain on {probe}.")
    return "\n".join(lines)


def _outcome(contest: Contest) -> str:
    winner = contest.winner
    if forgot := listing([guard.name for guard in contest.guards(contest.best) if guard.bars]):
        if winner is contest.reference:
            return f"No merge beats the base without a loss on {forgot}"
        who = "A merge" if len(winner.shares) > 1 else "Another checkpoint"
        sure = (guard for guard in contest.guards(winner) if guard.change.effect == "worse")
        if bounds := [f"{figure(guard.margin)} on {guard.name}" for guard in sure]:
            return f"{who} loses at most {listing(bounds)}{_doubt(contest)}"
        doubt = _doubt(contest) or ", where the best checkpoint does"
        return f"{who} shows no sure loss on {forgot}{doubt}"
    if winner is not contest.best:
        if contest.gain(winner).effect == "better":
            return f"A merge is surely better than the best checkpoint{_doubt(contest)}"
        return f"A merge is ahead of the best checkpoint, but not surely{_doubt(contest)}"
    if any(contest.cost(one) < contest.cost(winner) for one in contest.rivals):
        return "No merge helps without a loss on another probe"
    return "No merge helps"


def _doubt(contest: Contest) -> str:
    """A small probe shows few losses surely, so "no sure loss" alone would promise too much."""
    losses = ((guard.name, guard.possible_loss) for guard in contest.guards(contest.winner))
    doubts = [f"{figure(loss)} on {name}" for name, loss in losses if loss]
    return f"; a loss of up to {listing(doubts)} is still possible" if doubts else ""


def recipes_verdict(comparison: RunComparison) -> Verdict:
    """Which recipe is best beyond the luck of its seeds, and the place of each."""
    recipes, ranking = comparison.recipes, comparison.ranking
    best, *others = recipes
    series = next(iter(comparison.runs.values())).measurements.judge.series
    places = {CRITERION: scored_by(ranking.scorer) if ranking else criterion(series)}
    for place, (one, mean) in enumerate(
        zip(recipes, readings(*(one.mean for one in recipes)), strict=True), start=1
    ):
        words = f"{mean} in its only run."
        if one.sd is not None:
            words = f"{mean} over {one.runs} runs, with a standard deviation of {figure(one.sd)}."
            if one is not best and best.sd is not None:
                words += f" That is {amount(one.behind)}."
        places[f"{place}. {one.name}"] = words
    summary = "Each run counts at its step to keep. The intervals allow for the seeds"
    summary += " and for the probe." if ranking else ", but a logged curve's own error is unknown."
    tied = [one.name for one in others if one.behind.effect == "unknown"]
    if single := [one.name for one in recipes if one.sd is None]:
        summary = (
            f"With one run of {listing(single)}, luck cannot be told from the recipe. Train each "
            "with at least two seeds, and better three."
        )
        return Verdict("It cannot be told which recipe is best", summary, places)
    if tied:
        return Verdict(f"The recipes {listing([best.name, *tied])} are tied", summary, places)
    rank = "the best" if others[1:] else "better"
    return Verdict(f"The recipe {best.name} is {rank}", summary, places)
