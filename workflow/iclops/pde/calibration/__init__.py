"""Bayesian calibration: infer a PDE's coefficients from a few load cases, on the whole mesh.

calibrator.py    the way in: from a prompt to its posterior, by the fit that suits the data
cases.py         the prompt's load cases
unknown.py       one coefficient, with its prior's modes and some generic ones
coefficients.py  all of them: the matrix, and its derivatives
misfits.py       the data less their predictions
gauss_newton.py  the most likely weights of the modes, and their covariance
cells.py         a correction in each cell, for accurate solutions
posterior.py     the answers, their error bounds, and the inferred fields
design.py        the load or the sensor that would teach most
"""
