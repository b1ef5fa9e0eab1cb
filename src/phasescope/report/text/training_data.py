"""Sentences on the training data: its leaks, the gap, its suspects and its duplicates."""

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.suspects import MOST_WRONG
from phasescope.core.probe import Probe
from phasescope.core.wording import figure, listing, quoted, readings, step
from phasescope.report.text.quality import amount

LEAKS, GAP, SUSPECTS, DUPLICATES = "Leaks", "The gap", "Suspects", "Duplicates"


def leaks(run: Analysis) -> str:
    """How much of each probe is training data, and what that would have made of the verdict."""
    if (data := run.training_data) is None or (facts := data.training.facts) is None:
        return ""
    layers, lines = [one.history for one in run.all_measurements], []
    probes = {one.training.probe: one.probe for one in layers if one.training}
    for name, probe in probes.items():
        if (leak := facts.leaks.get(name)) is None or not (count := len(leak.examples)):
            continue
        whose = f"the probe “{name}”" if name else "the probe"
        part = "All" if count == leak.among else f"{count:,} of the"
        words = (
            f"{part} {leak.among:,} {_examples(probe)} of {whose} {'are' if count > 1 else 'is'}"
        )
        words += " in the training data"
        if probe.trained_on:
            words += ", so its scores say nothing of unseen data. Give a probe that is held out."
        else:
            words += ", and left out of its scores."
        if name == data.training.probe and (effect := data.leak_effect):
            span = f"From {run.unit} {step(effect.start)} to {step(effect.end)}"
            words += (
                f" {span}, the score with the leak would be {amount(effect.with_them)}. "
                f"Without the leak, it is {amount(effect.without)}."
            )
        lines.append(words)
    return "\n".join(lines)


def gap(run: Analysis) -> str:
    """The scores of training rows and of the probe, at the last step that has both."""
    if run.training_data is None or (found := run.training_data.gap) is None:
        return ""
    last, scorer = found.steps[-1], found.training.scorer
    seen, unseen = readings(*(one.score_at(last).value for one in (found.training, found.held_out)))
    ending = {
        "better": "The model does better on what it has seen.",
        "worse": "The training rows are harder, or some of them are wrong.",
        "unknown": "The two cannot be told apart.",
    }[(end := found.at(last)).effect]
    start = found.at(first := found.steps[0])
    if end.effect == start.effect == "better" and start.low <= end.estimate <= start.high:
        ending = f"They were as far apart at {run.unit} {step(first)}." * (first < last)
    return (
        f"At {run.unit} {step(last)}, in pools of one size, the {scorer.title} is {seen} on "
        f"training rows and {unseen} on the probe. {ending}"
    ).rstrip()


def suspects(run: Analysis) -> str:
    """How many training rows are probably wrong, out of how many, and the likeliest."""
    if (data := run.training_data) is None or (found := data.suspects) is None:
        return ""
    rows, wrong = ("pairs", "mismatched") if found.are_pairs else ("rows", "mislabelled")
    among = f"the {found.checked:,} training {rows}"
    if data.rows is None or found.rows < data.rows:
        among = f"a sample of {found.checked:,} training {rows}"
        among += f" (the data has {data.rows:,} rows)" if data.rows else ""
    if found.share > MOST_WRONG:
        return f"The model fits too few of {among} to tell which are {wrong}."
    if not (count := len(found.listed)):
        return f"In {among}, none was found that is probably {wrong}."
    first = found.listed[0]
    name = quoted(first.name) + f" (row {first.row:,})" * (first.name != f"row {first.row}")
    example = f"It has {quoted(first.given)}, and {quoted(first.fits_better)} fits better."
    return (
        f"In {among}, {count:,} {'are' if count > 1 else 'is'} probably {wrong} "
        f"({figure(100 * count / found.checked)}%). The likeliest is {name}."
        + f" {example}"
        * (not found.are_pairs or first.name != f"row {first.row}")
    )


def duplicates(run: Analysis) -> str:
    """How many training rows contradict others."""
    if (data := run.training_data) is None or (facts := data.training.facts) is None:
        return ""
    sentences = []
    for kind, count in facts.duplicated.items():
        first = next(one for one in facts.duplicates if one.kind == kind)
        name = quoted(first.name or f"row {first.rows[0]}")
        among = f"{count:,} of the {facts.rows:,} training rows"
        if kind == "labels":
            sentences.append(
                f"{among} are copies with different labels, such as {name}, which has "
                f"{listing([*map(quoted, first.labels)], 3)}."
            )
        else:
            sentences.append(
                f"{among} share their document with another, and the commonest has "
                f"{first.copies:,} rows. In one batch, such a copy counts as a wrong answer."
            )
    return " ".join(sentences)


def _examples(probe: Probe) -> str:
    return "queries" if probe.retrieval else "pairs" if probe.pairs else "examples"
