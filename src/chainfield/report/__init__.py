"""Pictures and pages that show what a model did."""

from chainfield.report.explain import explain_html
from chainfield.report.lattice import lattice_svg
from chainfield.report.text import document_html

__all__ = ["document_html", "explain_html", "lattice_svg"]
