"""Minimising a smooth loss plus L1 and L2 penalties."""

from chainfield.optimize.lbfgs import Iteration, Minimum, Settings, minimize

__all__ = ["Iteration", "Minimum", "Settings", "minimize"]
