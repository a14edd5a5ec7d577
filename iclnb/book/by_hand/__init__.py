"""Theory and samplers in plain NumPy, written apart from the package so that they check it."""
