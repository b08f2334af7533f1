"""Results as text for a terminal, as JUnit for a CI server, and as a page."""

from antiphon.testing.scenarios.reports.junit import junit
from antiphon.testing.scenarios.reports.page import html
from antiphon.testing.scenarios.reports.terminal import closing_line, progress_line

__all__ = ["closing_line", "html", "junit", "progress_line"]
