"""What people look at: the HTML report, and the frame that other pages share with it."""

from phasescope.report.page import render_page

__all__ = ["render_page"]
