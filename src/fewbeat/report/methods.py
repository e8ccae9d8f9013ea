"""The methods paragraph, for the report and for the review's last page."""

from markupsafe import Markup

from fewbeat.report.inventory import take_inventory
from fewbeat.report.pages import render
from fewbeat.run import stopping
from fewbeat.run.estimates import Estimates, read_estimates
from fewbeat.run.run import Run


def methods_paragraph(run: Run, estimates: Estimates | None = None) -> str:
    """Of a taught run, as plain text. Without `estimates`, those in its folder are stated."""
    if estimates is None:
        estimates = read_estimates(run.folder) if run.folder else Estimates()
    page = render(
        "report/methods.html",
        run=run,
        inventory=take_inventory(run.dataset),
        judged=run.judged[0],
        evaluations=[
            evaluation
            for evaluation in estimates.evaluations
            if evaluation.is_fair and evaluation.model == run.model.identity
        ],
        cohorts=[cohort for cohort in run.cohort_estimates.values() if cohort.audit.is_finished],
        rule=stopping,
    )
    return Markup(page.decode()).striptags()
