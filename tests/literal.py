"""Slow, token-by-token versions of the papers' formulas, to test the fast paths against."""

import numpy as np


def tokens(inputs, outputs, query):
    """Equation 3: one column a token."""
    return np.block([[inputs.T, query[:, None]], [outputs.T, np.zeros((len(query), 1))]])


def full_attention(p, q, inputs, outputs, query):
    """Equations 2 and 4, with 2d × 2d weights."""
    z = tokens(inputs, outputs, query)
    return (z + p @ z @ (z.T @ q @ z) / len(inputs))[len(query) :, -1]


def one_layer(layer, inputs, outputs, query):
    zero = np.zeros_like(layer.P)
    p, q = np.block([[zero, zero], [zero, layer.P]]), np.block([[layer.Q, zero], [zero, zero]])
    return full_attention(p, q, inputs, outputs, query)


def stack(coefficients, scale, inputs, outputs, query):
    """Layers of linear attention, in which only the prompt's tokens are attended to."""
    dim = len(query)
    z = tokens(inputs, outputs, query) / np.sqrt(scale)
    keys = np.diag(np.repeat([1.0, 0.0], dim))
    for eta, gamma, alpha_squared in zip(*coefficients, strict=True):
        values, prompt = np.diag(np.repeat([-gamma, -eta], dim)), z[:, :-1]
        z = z + values @ prompt @ (prompt.T @ keys @ z) / len(inputs)
        z[:dim] *= np.sqrt(alpha_squared)
    return -z[dim:, -1] * np.sqrt(scale)
