"""Results as sentences, charts and pages. Nothing here computes a statistic."""

from fairtwin.report.audit import audit_html

__all__ = ["audit_html"]
