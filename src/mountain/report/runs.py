"""Report a folder of trials, as the bench does when it finishes."""

from pathlib import Path

from mountain.report.outputs import present
from mountain.report.summary import summarize
from mountain.report.trials import inputs_of
from mountain.results import load_run

PAGE = "report.html"


def present_run(run: Path, *, as_json: bool = False, baseline: str | None = None) -> None:
    """Print the run's tables or JSON, write its page, and end with the page's path.

    Beside JSON the path goes to standard error, so that standard output stays one document.
    Arms are compared with `baseline`, or else with the one that was started first.
    """
    inputs = inputs_of(load_run(run))
    report = summarize(inputs, baseline=baseline)
    present(report, inputs, "json" if as_json else "table", [run / PAGE])
