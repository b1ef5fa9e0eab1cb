import io

import numpy as np
import pandas as pd

from phasescope.core.history import Curve
from phasescope.report.table import curve_csv, curve_table


def test_the_csv_holds_every_reading_exactly_at_its_own_step():
    curves = {
        "loss": Curve(np.array([0.0, 1, 2]), np.array([0.123456789012, np.nan, 1e-30])),
        'two\nlines, "quoted"': Curve(np.array([1.0, 7]), np.array([0.8, np.inf])),
    }
    expected = pd.DataFrame({name: pd.Series(v, s.astype(int)) for name, (s, v) in curves.items()})
    text = io.StringIO(curve_csv(curves, "step"))
    read = pd.read_csv(text, dtype=str).map(float).astype({"step": int}).set_index("step")
    for table in (read, curve_table(curves, "step")):
        pd.testing.assert_frame_equal(table, expected.rename_axis("step"), check_exact=True)


def test_fractional_steps_stay_and_formulas_become_text():
    curves = {"=1+1": Curve(np.array([14.0, 14.25]), np.array([1.0, 2.0]))}
    assert curve_csv(curves, "epoch").split() == ["epoch,'=1+1", "14.0,1.0", "14.25,2.0"]
