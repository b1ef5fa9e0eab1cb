"""Sentences on the training data: its leaks, the gap, its suspects and its duplicates."""

from phasescope.analysis.analysis import Analysis
from phasescope.core.probe import Probe
from phasescope.core.wording import listing, percent, quoted, readings, step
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
        if name == data.training.probe and (effect := data.leak_effect) and effect.is_clear:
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
    first, last, sides = found.steps[0], found.steps[-1], (found.training, found.held_out)
    (seen, unseen), before = (
        readings(*(one.score_at(at).value for one in sides)) for at in (last, first)
    )
    if (effect := found.at(last).effect) == "unknown":
        ending = "The two cannot be told apart."
    elif found.growth.effect != effect:
        ending = (
            f"At {run.unit} {step(first)} it was {listing(before)}, so the gap cannot be put down "
            "to the training since."
        ) * (first < last)
    elif effect == "better":
        ending = "The model does better on what it has seen."
    else:
        ending = f"Since {run.unit} {step(first)}, the training rows have lost ground to the probe."
    return (
        f"At {run.unit} {step(last)}, in pools of one size, the {found.training.scorer.title} is "
        f"{seen} on training rows and {unseen} on the probe. {ending}"
    ).rstrip()


def suspects(run: Analysis) -> str:
    """How many training rows are probably wrong, out of how many, and the likeliest."""
    if (data := run.training_data) is None or (found := data.suspects) is None:
        return ""
    rows, wrong = ("pairs", "mismatched") if found.are_pairs else ("rows", "mislabelled")
    if not found.checked:
        return f"The model fits too few of the training {rows} to tell which are {wrong}."
    among = f"the {found.checked:,} training {rows}"
    if data.rows is None or found.rows < data.rows:
        among = f"a sample of {found.checked:,} training {rows}"
        among += f" (the data has {data.rows:,} rows)" if data.rows else ""
    late = (
        f" The check begins at {run.unit} {step(found.since)}, and may find more from the start "
        "of the run, which a scan takes as --base."
    ) * (found.since > 0)
    if not (count := len(found.listed)):
        return (
            f"In {among}, none stands out as {wrong}. That does not show them to be clean: the "
            "check misses wrong ones that the model has learnt, or cannot tell from hard ones."
        ) + late
    first = found.listed[0]
    name = quoted(first.name) + f" (row {first.row:,})" * (first.name != f"row {first.row}")
    example = f"It has {quoted(first.given)}, and {quoted(first.fits_better)} fits better."
    share = percent(count / found.checked)
    return (
        f"In {among}, {count:,} {'are' if count > 1 else 'is'} probably {wrong} ({share}), and "
        f"others may be. The likeliest is {name}."
        + f" {example}" * (not found.are_pairs or first.name != f"row {first.row}")
        + late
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
