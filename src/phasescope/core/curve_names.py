"""What the name of a logged curve means: a loss or a rate, held out or not, and which way is up.

Every rule is a pattern over the words of a name, so `valAcc@1` and `val/acc_1` mean the same.
"""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from phasescope.core.criterion import Direction

OUR_PREFIX = (
    "phasescope/"  # Under which the callbacks copy their measurements into a trainer's log.
)


class _Kind(NamedTuple):
    """A kind of metric.

    Attributes:
        always_held_out: Whether it is in practice only ever computed on held-out data.
        yields: Whether it names a setting, which counts only if no metric is named beside it.
    """

    pattern: str
    better: Direction
    always_held_out: bool = False
    yields: bool = False


_LOSS = _Kind(r"loss|losses|(mean|median) rank", "lower")
# scikit-learn and sentence-transformers negate an error, so that higher is better.
_NEGATED = _Kind(r"neg(ative)? (r?mse|log loss|brier|(root |mean |median )[a-z ]*error)", "higher")
# In order of preference. A downstream score beats a loss, which also rises with overconfidence.
_KINDS = (
    _Kind(r"ndcg", "higher", True),
    _Kind(r"mrr", "higher", True),
    _Kind(r"map|average precision|(bbox|segm|keypoints|coco|cosine|cossim|dot) ap", "higher", True),
    _Kind(r"spearmanr?", "higher", True),
    _Kind(r"stsb|sickr", "higher", True, yields=True),
    _Kind(r"risk", "lower"),
    _Kind(r"err|errors?|wer|cer|eer", "lower"),
    _Kind(r"knn|zero ?shot|linear (probe|eval)", "higher", True, yields=True),
    _Kind(r"(^|metrics )accuracy top|(to [a-z]+|[it] 2 [it]) r \d+", "higher", True),
    _Kind(r"\w*accuracy|acc|accs|accuracies|prec|src 2 trg|trg 2 src", "higher"),
    _Kind(r"top", "higher", yields=True),
    _Kind(r"f 1|f score|auc|auroc|auprc|ap|m?iou|dice|mcc|matthews|exact match", "higher"),
    _Kind(r"pearsonr?|bleu|sacrebleu|rougel?|nmi|ari|psnr|ssim", "higher"),
    _Kind(r"recall|r \d+|hits?|precision", "higher"),
    _LOSS,
    _Kind(r"nll|ppl|perplexity|bpb|bpc|r?mse|mae|mape|fid|lpips|brier|f[pn]r", "lower"),
    _NEGATED,
    _Kind(r"sequential score|reward", "higher"),
)
_VALIDATION = r"val|valid|validation|dev|held ?out|holdout"
_EVALUATION = r"eval|evaluation"  # Hugging Face puts this before a test split too.
_TEST = r"test|testing"
_HELD_OUT = f"{_VALIDATION}|{_EVALUATION}|{_TEST}"
_PROBE = r"probe|phasescope"
_TRAINING = r"train|training|trn|tr"
_NO_METRIC = (
    r"time|runtime|second|seconds|std|stderr|var|threshold|count|num|chance|low|high|best|max|"
    r"min|scale|weight|norm"
)
_MANY_PARTS = 5  # So many curves of one metric are its values for single classes or tasks.
# The whole objective, without spaces and in order of preference.
_TRAINING_LOSSES = (
    "loss", "trainloss", "trainingloss", "losstrain", "trainlosses", "trainlossstep",
    "trainlossepoch", "lossstep", "lossepoch", "traintotalloss", "totalloss", "losses",
    "trainepochloss", "avgtrainloss", "trainavgloss", "meanloss", "avgloss",
)  # fmt: skip
# Logged beside the metrics, but set by a schedule, a clock or the machine, and not by learning.
_SCHEDULES = "wd|weight decay|mom|momentum|learning rates|batch size|bsz|wpb|loss scale|chance loss"
_CLOCKS = "time|timestamp|runtime|eta|wall|elapsed|duration|seconds|percentage|progress"
_MACHINE = "per second|throughput|speed|wps|ups|fps|flos|mem|memory|gb free|n parameters|hp metric"
_COUNTERS = "(total|num) tokens|(tokens|samples) seen"
_BOOKKEEPING = re.compile(rf"\b({_SCHEDULES}|{_CLOCKS}|{_MACHINE}|{_COUNTERS})\b")
_ONLY_BOOKKEEPING = re.compile(
    r"(.*/)?_?(global.)?(epoch|step|iter|iteration)s?|system[/.].*|alpha|\w+_persistence", re.I
)


def without_run(name: str) -> str:
    """W&B calls a curve `RUN - NAME`, and a run may be called anything."""
    return name.rpartition(" - ")[2]


def is_rate(name: str) -> bool:
    """Whether a curve is a learning rate, which `lr_acc` is not."""
    return bool(re.search(r"\b(lr|learning rate)\b(?!.*(acc|loss))", _words(name)))


def our_prefix(layer: str) -> str:
    """What the name of a curve begins with, if we noted it of this layer of a run."""
    return f"{OUR_PREFIX}{layer}/" if layer else OUR_PREFIX


def is_ours(name: str) -> bool:
    """Whether one of phasescope's callbacks logged the curve."""
    return f"/{OUR_PREFIX}" in f"/{name}"


def is_held_out(name: str) -> bool:
    """Whether the name speaks of validation or of a test."""
    return _has(_words(name), _HELD_OUT)


def is_of_training(name: str) -> bool:
    """Whether the name speaks of the training data, as a bare `loss` does."""
    words = _words(name)
    return not is_held_out(name) and (_has(words, _TRAINING) or words in ("loss", "loss epoch"))


def is_measure(name: str) -> bool:
    """Whether this names something that is logged about a model, and not a coordinate or clock."""
    measures = r"loss|acc|error|score|reward|perplexity|norm|\b(lr|rate|auc|top)\b"
    return bool(re.search(measures, _words(name)))


def is_bookkeeping(name: str) -> bool:
    """Whether a curve is a schedule, a counter, a clock or a state of the machine."""
    if _ONLY_BOOKKEEPING.fullmatch(without_run(name)):
        return True
    rest, found = _BOOKKEEPING.subn(" ", _words(name))
    return not _kind(rest) if found else is_rate(name)  # `memory_loss` is a loss.


def direction_of(name: str) -> Direction | None:
    """Which way is better for a curve, if its name leaves no doubt."""
    kind = _kind(_words(name))
    return None if kind is None else kind.better


def training_loss(names: Iterable[str]) -> str | None:
    """The curve that is named as the whole objective, or else the only loss of training."""
    losses = {
        name: _words(name).replace(" ", "")
        for name in sorted(names, key=lambda name: without_run(name) != "loss")
        if "loss" in name.lower()
    }
    if usual := [name for name in losses if losses[name] in _TRAINING_LOSSES]:
        return min(usual, key=lambda name: _TRAINING_LOSSES.index(losses[name]))
    others = f"{_HELD_OUT}|{_PROBE}|{_NO_METRIC}"
    own = [n for n in losses if _has(_words(n), "loss|losses") and not _has(_words(n), others)]
    return own[0] if len(own) == 1 else None


def held_out_metrics(names: Iterable[str], known: Collection[str] = ()) -> list[str]:
    """The curves with the best claim, and an equal one, to measure quality on held-out data.

    Those that are `known` to be held out need not say so in their names.
    """
    families = {name: _family(name) for name in names if _is_held_out_metric(name, name in known)}
    sizes, every = Counter(filter(None, families.values())), list(map(_words, families))
    ranks = {
        name: _preference(_words(name), every, is_part=sizes[family] >= _MANY_PARTS)
        for name, family in families.items()
    }
    best = min(ranks.values(), default=None)
    return [name for name in ranks if ranks[name] == best]


def _is_held_out_metric(name: str, is_known: bool) -> bool:
    # Hugging Face's loggers put "train/" before everything that a callback logs.
    words = _words(name.replace(f"train/{OUR_PREFIX}", OUR_PREFIX))
    kind = _kind(words)
    if kind is None or is_rate(name) or _has(words, _TRAINING) or _has(words, _NO_METRIC):
        return False
    return is_known or kind.always_held_out or _has(words, f"{_HELD_OUT}|{_PROBE}")


def _preference(words: str, every: list[str], *, is_part: bool) -> tuple[int, ...]:
    """Lower is preferred, among `every` metric of one log."""
    mean = re.search(r"\b(?:mean|avg|average)( .+)", words)
    width = re.search(r"\bdim (\d+)", words)
    return (
        _has(words, "phasescope"),
        # Choosing by the test set would spoil it, so any validation curve comes first.
        _has(words, _TEST) and not _has(words, _VALIDATION),
        is_part,
        _has(words, "step|batch|iter"),
        _KINDS.index(_kind(words)),
        _has(words, r"(top|acc|accuracy|prec|r) (3|5|10)|m?ap (5|50|75)(?! 95)"),  # Lenient ones.
        not _has(words, "cosine|cos|cossim"),
        # The whole beats its parts: a mean over data sets, the full width, or the shortest name.
        not (mean and sum(other.endswith(mean[1]) for other in every) > 2),
        -int(width[1]) if width else -sys.maxsize,
        words.count(" "),
    )


def _family(name: str) -> str:
    """The words up to the metric's own, if others follow, as a class's name does in "IoU.wall"."""
    words = _words(name)
    kind = _kind(words)
    match = kind and re.match(rf"(.*\b(?:{kind.pattern})) [a-z]", words)
    return match[1] if match else ""


def _kind(words: str) -> _Kind | None:
    """The first kind that is named. A name with parts that point both ways tells nothing."""
    for decisive in (_NEGATED, _LOSS):  # `knn_loss` is a loss, whatever else its name holds.
        if _has(words, decisive.pattern):
            return decisive
    kinds = [kind for kind in _KINDS if _has(words, kind.pattern)]
    ways = {kind.better for kind in kinds if not kind.yields} or {kind.better for kind in kinds}
    if len(ways) != 1 or (ways == {"lower"} and _has(words, "neg|negative")):
        return None
    return next(kind for kind in kinds if kind.better in ways)


def _words(name: str) -> str:
    """Lower-case words and numbers, such as "val acc 1" for "valAcc@1"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", without_run(name))
    return " ".join(re.findall(r"[a-z]+|\d+", spaced.lower()))


def _has(words: str, pattern: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", words) is not None
