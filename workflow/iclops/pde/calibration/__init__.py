"""Bayesian calibration: infer a PDE's coefficients from a few load cases, on the whole mesh.

unknown.py        one coefficient, with its prior's modes and some generic ones
coefficients.py   all of them: the matrix, and its derivatives
gauss_newton.py   the most likely weights of the modes, and their covariance
from_fields.py    the fit to accurate solutions at all nodes, through the equation's residual
cells.py          a correction in each cell, for what no mode explains of those
from_readings.py  the fit to sensors or noisy solutions
posterior.py      the answers, their error bounds, and the inferred fields
design.py         the load or the sensor that would teach most
calibrator.py     the choice among these
"""
