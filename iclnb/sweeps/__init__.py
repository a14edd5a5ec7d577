"""Grids of predictions and training runs, stored and resumable."""

from iclnb.sweeps.run import sweep

__all__ = ["sweep"]
