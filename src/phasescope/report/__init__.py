"""What people look at: the HTML report, and the frame that other pages share with it."""

from phasescope.report.document import render_report
from phasescope.report.notebook import notebook_html
from phasescope.report.page import render_page
from phasescope.report.table import curve_csv, curve_table

__all__ = ["curve_csv", "curve_table", "notebook_html", "render_page", "render_report"]
