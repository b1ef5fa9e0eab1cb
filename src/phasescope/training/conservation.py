"""Whether a run on trajectories found something conserved, judged from the curves that it logged.

Over a short enough window every smooth function of the state looks constant. So a high conserved
share counts only if the state itself moves, and the output does better than what needs no training.
"""

from dataclasses import dataclass
from typing import Literal

from phasescope.core.history import Curve

# A steady oscillation keeps this share of its variance over a third of a cycle.
TOO_PERSISTENT = 2 / 3
# An output is called conserved if at least this share of its variance is,
CONSERVED = 0.8
# and it varies along trajectories at most this fraction as much as the best baseline does.
MARGIN = 0.5

Judgement = Literal["conserved", "too short", "no better", "not conserved", "unchecked"]


@dataclass(frozen=True)
class Conservation:
    """Shares of variance that lie between trajectories, and so are constant along them.

    Attributes:
        share: Of the final output.
        untrained: Of the output before training.
        state: Of the state itself. None for a run that did not log it.
        linear: Of the slowest linear functions of the state, as many as there are outputs.
    """

    share: float
    untrained: float
    state: float | None
    linear: float | None

    @classmethod
    def of(cls, share: Curve, state: Curve | None, linear: Curve | None) -> "Conservation":
        """From the curves `conserved_share`, `state_persistence` and `linear_persistence`."""
        last = [None if curve is None else float(curve.values[-1]) for curve in (state, linear)]
        return cls(float(share.values[-1]), float(share.values[0]), *last)

    @property
    def judgement(self) -> Judgement:
        if self.state is None or self.linear is None:
            return "unchecked"
        if self.state > TOO_PERSISTENT:
            return "too short"
        if not self.share >= CONSERVED:
            return "not conserved"
        baseline = max(self.untrained, self.linear)
        return "conserved" if 1 - self.share <= MARGIN * (1 - baseline) else "no better"

    def words(self) -> str:
        """The verdict's sentences."""
        share, untrained = _percent(self.share), _percent(self.untrained)
        if self.state is None or self.linear is None:
            return (
                f"On held-out trajectories, {share} of the output's variance is constant along "
                f"them, against {untrained} before training. This run did not log how much the "
                "state itself moves, so it cannot show that the windows were long enough."
            )
        state, linear = _percent(self.state), _percent(self.linear)
        baselines = (
            f"{untrained} for the untrained network, {state} for the state itself and {linear} "
            "for its slowest linear combination"
        )
        return {
            "too short": (
                f"The windows are too short to show conservation: {state} of the state's own "
                f"variance stays constant within one, so the output's {share} ({untrained} before "
                "training) may only follow the state. Use longer trajectories, or a data.window "
                "that spans a whole cycle of the motion."
            ),
            "not conserved": (
                f"The output is not conserved: on held-out trajectories only {share} of its "
                f"variance is constant along them, against {baselines}. There may be fewer "
                "conserved quantities than outputs; try a smaller model.output, or more epochs."
            ),
            "no better": (
                f"On held-out trajectories, {share} of the output's variance is constant along "
                f"them, but that is little or no gain on {baselines}. The data cannot tell a "
                "conserved quantity from a part of the state that is slow for these windows."
            ),
            "conserved": (
                f"On held-out trajectories, {share} of the final variance is conserved, against "
                f"{baselines}."
            ),
        }[self.judgement]


def _percent(share: float) -> str:
    """An unbiased share can fall a little below zero."""
    return f"{max(share, 0.0):.1%}"
