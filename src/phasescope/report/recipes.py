"""Recipes as the report's first screen shows them: each one's seeds, mean and distance behind."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phasescope.analysis.analysis import Analysis
from phasescope.analysis.comparison import RunComparison
from phasescope.analysis.recipes import Recipe
from phasescope.core.wording import readings
from phasescope.report.panels import behind_figures
from phasescope.report.ruler import Ruler
from phasescope.report.shown import Style, line_style
from phasescope.report.text import Verdict
from phasescope.report.text.remedies import recipes_verdict


class Row(NamedTuple):
    """One recipe in the table, with its runs' values by name, and its figures as text."""

    recipe: Recipe
    colour: str
    seeds: dict[str, float]
    mean: str
    behind: str
    interval: str


@dataclass(frozen=True)
class Recipes:
    """A comparison of runs that were given by recipe."""

    comparison: RunComparison

    @property
    def words(self) -> Verdict:
        return recipes_verdict(self.comparison)

    @property
    def ruler(self) -> Ruler:
        return Ruler.over(x for seeds in self.comparison.seeds.values() for x in seeds.values())

    @property
    def rows(self) -> list[Row]:
        """The best first."""
        recipes, seeds, rows = self.comparison.recipes, self.comparison.seeds, []
        for one, mean in zip(recipes, readings(*(one.mean for one in recipes)), strict=True):
            if one is recipes[0]:
                behind = "leads", ""
            elif np.isfinite(one.behind.high):
                behind = behind_figures(one.behind)
            else:
                behind = "not known", ""
            colour = line_style([*seeds].index(one.name)).colour
            rows.append(Row(one, colour, seeds[one.name], mean, *behind))
        return rows

    def style_of(self, run: Analysis) -> Style:
        """The runs of one recipe share its style, and those of no recipe share another."""
        for place, names in enumerate(self.comparison.seeds.values()):
            if any(self.comparison.runs[name] is run for name in names):
                return line_style(place)
        return line_style(len(self.comparison.seeds))
