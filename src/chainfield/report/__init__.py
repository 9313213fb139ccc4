"""Pictures and pages that show what a model did."""

from chainfield.report.lattice import lattice_svg

__all__ = ["lattice_svg"]
