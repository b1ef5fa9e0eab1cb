"""The report as the output of a notebook's cell."""

from phasescope.analysis import Analysis, verdict
from phasescope.report.document import render_report
from phasescope.report.page import render_template


def notebook_html(analysis: Analysis) -> str:
    """The whole report in a frame, followed by the verdict as plain HTML.

    A notebook that is not trusted removes frames. The plain verdict shows only then.
    """
    return render_template("notebook.html", page=render_report([analysis]), words=verdict(analysis))
