"""A sentence or two on each question that follows the headline."""

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.changes import Change, Move
from phasescope.analysis.quantities import latent_title
from phasescope.analysis.wording import figure, figures, listing, step, with_article
from phasescope.transitions import State
from phasescope.transitions.findings import overlap

# Uniformity is −2 times the mean squared angle, so this is under a hundredth of a radian.
_ONE_DIRECTION = -1e-4


def findings(analysis: Analysis) -> dict[str, str]:
    """The answers that this run allows, by label."""
    change = analysis.main_change
    showed = loss_sentence(change) if change else ""
    answers = {
        "What changed": _what_changed(analysis, change) if change else "",
        "The loss": " ".join(filter(None, [showed, _chance(analysis)])),
        "Other steps": _other_steps(analysis),
        "The classes": _classes(analysis),
        "Conservation": _conservation(analysis),
        "The paper's rule": _rule(analysis),
        "Where it stands": _state(analysis),
        "What to keep": _checkpoint(analysis),
        "Caution": _cautions(analysis),
    }
    return {label: answer for label, answer in answers.items() if answer}


def loss_sentence(change: Change) -> str:
    """Whether watching the training loss would have shown a transition."""
    if change.loss is None:
        return ""
    if change.loss_stepped:
        return f"It shows the step too: it {_went(change.loss)}."
    return f"It {_went(change.loss)}, but by itself shows no step there."


def _went(move: Move) -> str:
    before, after = figures(move.before, move.after)
    if before == after:
        return f"stayed at {figure(move.after)}"
    return f"{'rose' if move.after > move.before else 'fell'} from {before} to {after}"


def _what_changed(analysis: Analysis, change: Change) -> str:
    moves = [move for move in change.moves if move.name != "loss"]
    sentences = [_move_sentence(analysis, move) for move in moves[:1]]
    if change.classes:
        names = listing([mover.name for mover in change.classes[:3]])
        sentences.append(f"The classes that moved most: {names}.")
    elif len(moves) > 1 and not moves[0].name.startswith("r2/"):
        sentences.append(_move_sentence(analysis, moves[1]))
    if not sentences and analysis.phase_map is not None:
        return "The points were rearranged, but no metric moved much."
    return " ".join(sentences)


def _move_sentence(analysis: Analysis, move: Move) -> str:
    kind, _, latent = move.name.partition("/")
    if kind == "r2" and latent in analysis.history.probe.latents:
        verb = "learnt" if move.after > move.before else "lost track of"
        return f"It {verb} {latent_title(latent, analysis.history.probe)}: R² {_went(move)}."
    return f"{analysis.quantities[move.name].title} {_went(move)}."


def _chance(analysis: Analysis) -> str:
    if not {"probe_loss", "chance_loss"} <= analysis.curves.keys():
        return ""
    loss, chance = (analysis.curves[name].values[-1] for name in ("probe_loss", "chance_loss"))
    where = analysis.history.probe.meanings.get("groups", "the probe")
    return "On {} it ends at {}; chance is {}.".format(where, *figures(loss, chance))


def _other_steps(analysis: Analysis) -> str:
    if analysis.phase_map is None:
        return ""
    others = [
        f"{analysis.quantities[name].title} at {analysis.unit} {step(found.at)}"
        for name, steps in analysis.curve_steps.items()
        for found in steps
        if name != "loss"
        and not any(overlap(found, transition) for transition in analysis.transitions)
    ]
    return f"{listing(others)}, with no transition of the overall shape." if others else ""


def _classes(analysis: Analysis) -> str:
    sentences = []
    if accuracy := analysis.curves.get("knn_accuracy"):
        sentences.append(f"At the end, kNN accuracy is {accuracy.values[-1]:.0%}.")
    if analysis.polyhedron:
        sentences.append(f"Their means are the corners of {with_article(analysis.polyhedron)}.")
    return " ".join(sentences)


def _conservation(analysis: Analysis) -> str:
    if (share := analysis.curves.get("conserved_share")) is None:
        return ""
    return f"On held-out trajectories, {share.values[-1]:.1%} of the final variance is conserved."


def _rule(analysis: Analysis) -> str:
    rule = analysis.rule
    if rule is None:
        return ""
    if rule.at is None:
        return f"R² of {rule.latent} never passed {rule.level:g}; its best was {rule.best:.3f}."
    return f"R² of {rule.latent} first passed {rule.level:g} at {analysis.unit} {step(rule.at)}."


def _state(analysis: Analysis) -> str:
    sentences: dict[str, str] = {
        State.SETTLED: "Settled. Settled does not mean best: a poor shape can hold for long too.",
        State.DRIFTING: "Still drifting: the shape goes on changing, smoothly.",
        State.IN_TRANSITION: "In a transition. Train on before you judge it.",
    }
    if analysis.phase_map is None and analysis.state == State.UNKNOWN:
        return "Curves cannot show whether the representation has settled. Snapshots would."
    return sentences.get(analysis.state, "")


def _checkpoint(analysis: Analysis) -> str:
    unit, kept = analysis.unit, analysis.checkpoint
    if analysis.collapsed_at is not None:
        latest = "" if kept is None else f": the latest are from {unit} {step(kept)}"
        return f"Weights from before the collapse{latest}."
    if analysis.state == State.IN_TRANSITION or not analysis.phases:
        return ""
    if not analysis.transitions:
        known = analysis.state != State.UNKNOWN
        return "The latest weights: there is no earlier phase to go back to." if known else ""
    if kept is None:
        start = step(analysis.phases[-1].start)
        return f"Weights from {unit} {start} or later are in the last phase."
    return f"The earliest weights of the last phase are from {unit} {step(kept)}."


def _cautions(analysis: Analysis) -> str:
    sentences = []
    if not analysis.history.paired:
        sentences.append(
            "Rows do not correspond between snapshots, so many kinds of change cannot be seen."
        )
    if analysis.collapsed_at is None and _ends_in_one_direction(analysis):
        sentences.append(
            "At the end all embeddings point the same way. If they are compared by cosine, "
            "that is a collapse."
        )
    return " ".join(sentences)


def _ends_in_one_direction(analysis: Analysis) -> bool:
    spread, snapshots = analysis.curves.get("uniformity"), analysis.history.snapshots
    if spread is None or not len(snapshots):
        return False
    return bool(spread.values[-1] > _ONE_DIRECTION) and snapshots[0].shape[1] > 1
