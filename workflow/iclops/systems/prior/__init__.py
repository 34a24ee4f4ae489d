"""The learned prior: a Bayesian linear estimator for prompts of fewer pairs than unknowns.

prior.py       a Gaussian law of matrices
learning.py    that law for A or for G, from the training tasks
pairs.py       a prompt, reduced to its independent pairs
regression.py  the ridge regression of those pairs on the law's components
posterior.py   the law given the pairs: the answers, and their spread
solver.py      the trained model: answers, error bounds, and the best pair to add
fitting.py     the choice of side and rank, and the calibration, on validation tasks
"""
