"""Bayesian calibration: infer a PDE's coefficients from a few load cases, on the whole mesh.

calibrator.py     the way in, from a prompt to its posterior
cases.py          the prompt's load cases
unknown.py        one coefficient, with its prior's modes and some generic ones
coefficients.py   all of them: the matrix, and its derivatives
gauss_newton.py   the most likely weights of the modes, and their covariance
from_readings.py  the fit to sensors or noisy solutions
from_fields.py    the fit to accurate solutions, through residual.py and then cells.py
spread.py         draws of the coefficients' errors
posterior.py      the answers, their error bounds, and the inferred fields
design.py         the load or the sensor that would teach most
"""
