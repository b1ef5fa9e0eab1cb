"""What a trainer chooses its own best checkpoint by, and what that means for our criterion."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from phasescope.analysis.scoring import is_probe_metric
from phasescope.core.criterion import Criterion, Direction
from phasescope.core.curve_names import OUR_PREFIX, direction_of, is_held_out
from phasescope.core.errors import InputError
from phasescope.recording import Examples

# As sentence-transformers' evaluators end their names: `dev_dot_ndcg@10`, `sts_spearman_cosine`.
_SIMILARITY = "cosine|dot|euclidean"
_RANKING = re.compile(rf"(?:^|[_/])(?:({_SIMILARITY})_)?((?:[a-z]+@\d+|mrr|map))$")
_CORRELATION = re.compile(rf"(?:^|[_/])(spearman)(?:_({_SIMILARITY}))?$")


class Goal(NamedTuple):
    """The name of a value that the trainer watches, and which way it takes that to be better."""

    name: str
    better: Direction | None
    declared: Criterion = Criterion()  # What an evaluator says of itself, which beats its name.

    def key_under(self, prefix: str, prefixes: Sequence[str]) -> str | None:
        """Our key, if it names one of the callback that logs under `prefix`, among `prefixes`."""
        key = self.name.removeprefix("eval_")
        return key if max(filter(key.startswith, prefixes), key=len, default="") == prefix else None

    def criterion(self, examples: Examples) -> Criterion:
        """The same metric on our probe, where that can measure it, or else the logged curve."""
        if OUR_PREFIX in (name := self.name.lower()) or self.declared.metric:
            return self.declared
        if (found := _RANKING.search(name)) and examples.is_retrieval and is_probe_metric(found[2]):
            return Criterion.by("trainer", metric=found[2], similarity=found[1])
        if (found := _CORRELATION.search(name)) and examples.probe.pairs:
            return Criterion.by("trainer", metric=found[1], similarity=found[2])
        if is_held_out(name):  # People also watch the step, to keep their latest checkpoints.
            return Criterion.by("trainer", metric=self.name, better=self.better)
        return Criterion()

    def check_direction(self, metric: str) -> None:
        if self.better and (right := direction_of(metric)) and right != self.better:
            raise InputError(
                f"the trainer takes a {self.better} {self.name} for better, and so would keep its "
                f"worst checkpoint; set greater_is_better={right == 'higher'} (in Lightning, "
                f"mode={'max' if right == 'higher' else 'min'!r})"
            )
