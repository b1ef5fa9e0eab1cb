"""Which logged curve measures quality on held-out data, and which way is better, by its name."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from phasescope.analysis.quality.score import Direction, Measure
from phasescope.core.errors import InputError
from phasescope.core.history import Curve, is_rate, without_run
from phasescope.core.wording import listing


class _Kind(NamedTuple):
    """A kind of metric. Some are in practice only ever computed on held-out data."""

    pattern: str
    better: Direction
    always_held_out: bool = False


# In order of preference. A downstream score beats a loss, which also rises with overconfidence.
_KINDS = (
    _Kind(r"ndcg", "higher", True),
    _Kind(r"mrr", "higher", True),
    _Kind(r"map|average precision|(bbox|segm|keypoints|coco) ap", "higher", True),
    _Kind(r"spearmanr?|stsb|sickr", "higher", True),
    _Kind(r"risk", "lower"),
    _Kind(r"err|errors?|wer|cer|eer", "lower"),
    _Kind(r"knn|zero ?shot|linear (probe|eval)|^accuracy top", "higher", True),
    _Kind(r"\w*accuracy|acc|accs|accuracies|top|prec", "higher"),
    _Kind(r"f 1|f score|auc|auroc|auprc|ap|m?iou|dice|mcc|matthews|exact match", "higher"),
    _Kind(r"pearsonr?|bleu|sacrebleu|rougel?|nmi|ari|psnr|ssim", "higher"),
    _Kind(r"recall|r \d+|hits?|precision", "higher"),
    _Kind(r"loss|losses|nll|ppl|perplexity|bpb|bpc|r?mse|mae|mape|fid|(mean|median) rank", "lower"),
    _Kind(r"score|reward", "higher"),
)
_LOSS = next(kind for kind in _KINDS if kind.pattern.startswith("loss"))
# In order of preference. The callbacks log their measurements of the probe under "phasescope".
_HELD_OUT = (r"val|valid|validation|dev|eval|evaluation|held ?out|holdout", r"test|testing")
_MANY_PARTS = 5  # So many curves of one metric are its values for single classes or tasks.
_PROBE = r"probe|phasescope"
_TRAINING = r"train|training|trn|tr"
_NO_METRIC = (
    r"time|runtime|second|seconds|std|stderr|var|threshold|count|num|chance|low|high|best|max|"
    r"min|scale|weight|norm"
)


def pick_curve(
    curves: Mapping[str, Curve], select: str | None = None, direction: str | None = None
) -> Measure | None:
    """The curve to choose weights by, or None if no name shows a measure of held-out quality.

    Args:
        curves: A run's curves by name.
        select: The name of the curve to take, whatever it is.
        direction: "higher" or "lower", for a selected curve whose name does not tell.
    """
    if select is not None:
        return _selected(curves, select, direction)
    if direction is not None:
        raise InputError("a direction needs the curve that it applies to; add --select NAME")
    families = Counter(map(_family, curves))
    parts = {name for name in curves if _family(name) and families[_family(name)] >= _MANY_PARTS}
    ranked = [
        (rank, order, name)
        for order, (name, curve) in enumerate(curves.items())
        if (rank := _preference(name, name in parts)) is not None and _varies(curve)
    ]
    if not ranked:
        return None
    best, _, name = min(ranked)
    measure = _selected(curves, name, None)
    if not (peers := [other for rank, _, other in ranked if rank == best and other != name]):
        return measure
    caveat = f"--select can choose another curve, such as {peers[0]}."
    return replace(measure, caveat=caveat, peers=tuple(peers))


def direction_of(name: str) -> Direction | None:
    """Which way is better for a curve, if its name tells."""
    kind = _kind(_words(name))
    return None if kind is None else kind.better


def _selected(curves: Mapping[str, Curve], name: str, direction: str | None) -> Measure:
    if name not in curves:
        near = get_close_matches(name, list(curves), n=5, cutoff=0.4) or list(curves)
        choices = f"; choose one such as {listing(list(map(repr, near)))}" if near else ""
        raise InputError(f"there is no curve named {name!r} to select by{choices}")
    if direction not in (None, "higher", "lower", "max", "min"):
        raise InputError(f"the direction is {direction!r}; it must be 'higher' or 'lower'")
    better = direction_of(name)
    if direction is not None:
        better = "higher" if direction in ("higher", "max") else "lower"
    if better is None:
        raise InputError(
            f"the name {name!r} does not tell which way is better; "
            "add --select-direction higher or --select-direction lower"
        )
    return Measure(name=name, title=name, better=better)


def _preference(name: str, is_part: bool) -> tuple[int, ...] | None:
    """Lower is preferred. None for a curve that is not known to be a held-out metric."""
    # Hugging Face's loggers put "train/" before everything that a callback logs.
    words = _words(name.replace("train/phasescope/", "phasescope/"))
    kind = _kind(words)
    if kind is None or is_rate(name) or _has(words, _TRAINING) or _has(words, _NO_METRIC):
        return None
    splits = [_has(words, marker) for marker in (*_HELD_OUT, _PROBE)]
    if not any(splits) and not kind.always_held_out:
        return None
    # Choosing by the test set would spoil it, so any validation curve comes first.
    only_test = splits[1] and not splits[0]
    lenient = _has(words, r"(top|acc|accuracy|prec) (3|5|10)|m?ap (5|50|75)(?! 95)")
    per_batch = _has(words, "step|batch|iter")
    ours, not_cosine = _has(words, "phasescope"), not _has(words, "cosine|cos")
    # Of curves of one kind, the shortest name is the total, and the others are its parts.
    wordiness = words.count(" ")
    return ours, only_test, is_part, per_batch, _KINDS.index(kind), lenient, not_cosine, wordiness


def _family(name: str) -> str:
    """The words up to the metric's own, if others follow, as a class's name does in "IoU.wall"."""
    words = _words(name)
    kind = _kind(words)
    match = kind and re.match(rf"(.*\b(?:{kind.pattern})) [a-z]", words)
    return match[1] if match else ""


def _kind(words: str) -> _Kind | None:
    # "knn_loss" and "recall_loss" are losses, whatever else their names hold.
    if _has(words, "loss|losses|(mean|median) rank"):
        return _LOSS
    # sentence-transformers logs a distillation error as "negative_mse".
    if _has(words, "(negative|neg) r?mse"):
        return _KINDS[-1]
    return next((kind for kind in _KINDS if _has(words, kind.pattern)), None)


def _words(name: str) -> str:
    """Lower-case words and numbers, such as "val acc 1" for "valAcc@1"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", without_run(name))
    return " ".join(re.findall(r"[a-z]+|\d+", spaced.lower()))


def _has(words: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words) is not None


def _varies(curve: Curve) -> bool:
    """Whether a curve can tell two steps apart."""
    finite = curve.values[np.isfinite(curve.values)]
    return len(finite) > 1 and bool(np.ptp(finite))
