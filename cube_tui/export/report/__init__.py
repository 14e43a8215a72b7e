"""A report is one self-contained file about some runs, for someone who has neither the recordings nor cube-tui."""

from cube_tui.client import Client
from cube_tui.export.report.facts import ReportOptions, gather
from cube_tui.export.report.html import as_html
from cube_tui.export.report.markdown import as_markdown
from cube_tui.export.report.sections import document_of
from cube_tui.protocol.answers import ScoringSummary

__all__ = ["ReportOptions", "make_report"]


def make_report(client: Client, scoring_config: ScoringSummary, wanted: ReportOptions, markdown: bool) -> str:
    """Return the report's text. Raise QueryError for an unknown field, or if there is nothing to report on."""
    document = document_of(gather(client, scoring_config, wanted))
    return as_markdown(document) if markdown else as_html(document)
