"""Why a run was poor: one cause with its evidence, and one step to take."""

from typing import NamedTuple

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.causes import Cause, cause_of, harm, is_poor, shows_quality
from phasescope.core.schedule import is_warming_up, learning_rate
from phasescope.core.wording import figures, listing, named, plural, readings, step
from phasescope.report.text.quality import noun

CAUSE, NEXT_STEP = "Why", "What to do"
_REGULARIZE = "Train on more data, or with more augmentation or weight decay."


class Explanation(NamedTuple):
    """A cause with its evidence, and the next step."""

    evidence: str
    next_step: str


def why(run: Analysis) -> dict[str, str]:
    """The findings on the cause, by label. A sound run has none."""
    if (cause := cause_of(run)) is None and not is_poor(run):
        return {}
    words = explained(cause, run) if cause else _not_known(run)
    return {label: text for label, text in zip((CAUSE, NEXT_STEP), words, strict=True) if text}


def explained(cause: Cause, run: Analysis) -> Explanation:
    """The words for a cause."""
    return {
        "learning rate": _rate,
        "wrong labels": _wrong_labels,
        "forgetting": _forgetting,
        "memorising": _memorising,
        "overfitting": _overfitting,
        "shortcut": _shortcut,
        "too short": _too_short,
    }[cause.kind](cause, run)


def _rate(cause: Cause, run: Analysis) -> Explanation:
    (move,) = cause.moves
    if cause.sign == "peak":
        before, peak = figures(move.before, move.after)
        return Explanation(
            f"The learning rate broke the run. It rose from {before} to {peak}, its "
            f"highest yet, just as the run went wrong after {run.unit} {step(cause.start)}.",
            f"Train again with a learning rate that stays well below {peak}. If it breaks at the "
            "same place, look at that batch and at the precision.",
        )
    return Explanation(
        f"The learning rate was too high at the start. {_between(cause, run)}, the {_metric(run)} "
        f"went {_went(cause, 0)} on the training rows themselves, and they never made that up.",
        "Train again with a lower learning rate, and warm it up.",
    )


def _wrong_labels(cause: Cause, run: Analysis) -> Explanation:
    if (found := run.training_data and run.training_data.suspects) and cause.sign == "suspects":
        what, wrong = ("pairs", "mismatched") if found.are_pairs else ("labels", "wrong")
        return Explanation(
            f"Many training {what} are {wrong}. Going by the model's own embeddings, that is "
            f"about {found.share:.0%} of the {found.checked:,} that were checked.",
            "Correct or drop the suspects, and train again."
            if found.listed
            else f"Check how the {what} were made. The model is too weak to name the wrong ones.",
        )
    return Explanation(
        f"Training seems to have had wrong labels. {_between(cause, run)}, {_classes(cause)} "
        "suddenly became one, and no other class lost ground.",
        f"Check the labels that those classes have from {run.unit} {step(cause.start)} on.",
    )


def _forgetting(cause: Cause, run: Analysis) -> Explanation:
    if cause.sign == "probe":
        lost, won = (f"“{move.name}”" for move in cause.moves)
        return Explanation(
            f"The model forgot what it knew. {_between(cause, run)}, its score went "
            f"{_went(cause, 1)} in {won}, but {_went(cause, 0)} in {lost}.",
            "Mix it with the model that it started from. `phasescope merge` finds the share, given "
            "`--base` and both probes.",
        )
    which, advice = "", "Make sure that those classes stay in the training batches."
    if cause.sign == "absent":
        which = ", which the sample of training rows lacks,"
        advice = "Add examples of those classes to the training data."
    return Explanation(
        f"The model forgot some classes. {_between(cause, run)}, the mean risk of "
        f"{_classes(cause)}{which} went {_went(cause, 0)}. That of the others went "
        f"{_went(cause, 1)}.",
        advice,
    )


def _memorising(cause: Cause, run: Analysis) -> Explanation:
    opening = f"The model is memorising its training data. {_between(cause, run)}, the"
    seen, unseen = _went(cause, 0), _went(cause, 1)
    if cause.sign == "perfect":
        return Explanation(
            f"{opening} {_metric(run)} went {seen} on training rows. On a pool of the probe that "
            f"is as large, it went {unseen}, and stalled.",
            _REGULARIZE,
        )
    lost = noun(run.measurements.judge.series_by(cause.moves[1].name))
    return Explanation(
        f"{opening} {_metric(run)} went {seen} on training rows, while the probe's {lost} went "
        f"{unseen}.",
        _REGULARIZE,
    )


def _overfitting(cause: Cause, run: Analysis) -> Explanation:
    lost = noun(run.measurements.judge.series_by(cause.moves[1].name))
    return Explanation(
        f"The model is overfitting. {_between(cause, run)}, the training loss fell "
        f"{_went(cause, 0)}, while the {lost} went {_went(cause, 1)}. It may be memorising, "
        "learning wrong labels, or taking a shortcut.",
        f"{_REGULARIZE} `phasescope scan --train` could tell whether wrong labels are behind it.",
    )


def _shortcut(cause: Cause, run: Analysis) -> Explanation:
    return Explanation(
        f"Training took a shortcut. {_between(cause, run)}, the training loss plunged "
        f"{_went(cause, 0)} just as the embeddings got worse, so it stopped asking for what the "
        "probe measures.",
        f"Check that from {run.unit} {step(cause.start)} on the loss still keeps unlike examples "
        "apart, and that nothing in the batches gives the answer away.",
    )


def _too_short(cause: Cause, run: Analysis) -> Explanation:
    return Explanation(
        f"The run was too short. {_between(cause, run)}, the {_metric(run)} still went "
        f"{_went(cause, 0)}, which is a good part of its whole gain.",
        f"Train for more {plural(run.unit)}, and stretch any schedule to match.",
    )


def _not_known(run: Analysis) -> Explanation:
    unknown = "The cause is not known."
    if event := harm(run):
        when = f"after {run.unit} {step(event.start)}"
        rate = learning_rate(run.history.scalars)
        if rate and is_warming_up(rate, event.end):
            return Explanation(
                f"{unknown} The run went wrong {when}, while the learning rate was still rising. "
                "Too high a rate, a bad batch and an overflow can all look like that.",
                "Train again with a lower learning rate. If it breaks at the same place, look at "
                "that batch and at the precision.",
            )
        if rate:
            return Explanation(
                f"{unknown} The run went wrong {when}, and nothing ties that to the learning rate.",
                "Look at the data and the loss function there. If neither is at fault, try a "
                "lower learning rate.",
            )
        return Explanation(f"{unknown} No learning rate was logged, which could tell.", "")
    has_rows = run.training_data and run.training_data.training.sample
    if run.keep and shows_quality(run.keep) and not has_rows:
        return Explanation(
            f"{unknown} The training data was not seen, and might show it.",
            "Give the training data to `phasescope scan` as `--train`, or record a sample of it.",
        )
    return Explanation(unknown, "")


def _between(cause: Cause, run: Analysis) -> str:
    return f"Between {plural(run.unit)} {step(cause.start)} and {step(cause.end)}"


def _went(cause: Cause, move: int) -> str:
    return "from {} to {}".format(*readings(*cause.moves[move][1:]))


def _metric(run: Analysis) -> str:
    return noun(run.measurements.judge.series)


def _classes(cause: Cause) -> str:
    names = [*map(named, cause.classes)]
    return f"{'classes' if names[1:] else 'class'} {listing(names, 3)}"
