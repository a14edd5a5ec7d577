"""Numerical tools that theory and training both use."""
