"""A certificate of task diversity (Theorem 3 of the linear-systems paper).

The minimisers of the limiting risk are those whose P commutes with every product B = A₁⁻¹A₂ of
two training tasks (the paper misprints this as A₁A₂⁻¹). Those P are the null space of the form
P ↦ mean ‖PB − BP‖². The tasks are diverse when it holds only the multiples of the identity.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from iclops.core.errors import IclopsError

MATRICES = 129
"""The training tasks that an experiment's certificate looks at. Each is paired with the next."""
MATRICES_IF_LARGE = 17
EXACT_UP_TO = 40
_LARGEST_FORM = 4096


@dataclass(frozen=True)
class Certificate:
    centraliser_dimension: int
    gap: float
    """The form's second eigenvalue: how strongly diversity holds. It is 0 when it does not."""
    gap_is_bound: bool
    """True for large matrices, where the true gap may be smaller. The dimension is still exact."""

    @property
    def diverse(self) -> bool:
        return self.centraliser_dimension == 1


def certify(matrices: np.ndarray, most: int = MATRICES) -> Certificate:
    """The certificate of a stack (count, d, d) of invertible matrices, or of `most`."""
    precision, dim = float(np.finfo(matrices.dtype).eps), matrices.shape[1]
    # Large matrices are costly, and a few generic products already fix the centraliser.
    examined = min(len(matrices), most if dim <= 256 else MATRICES_IF_LARGE)
    matrices = matrices[np.linspace(0, len(matrices) - 1, examined).astype(int)].astype(np.float64)
    # Rounding the entries of A₁ and A₂ moves their product by about this much, squared.
    sensitivity = np.abs(np.linalg.inv(matrices[0])) @ np.abs(matrices[0])
    rounding = max(1e-22, (precision * max(10.0, float(np.linalg.norm(sensitivity, 2)))) ** 2)
    products = np.linalg.solve(matrices[:-1], matrices[1:])
    # The identity commutes with everything, and would only drown weak variation in rounding.
    products -= np.trace(products, axis1=1, axis2=2)[:, None, None] / dim * np.eye(dim)
    size = np.sum(products**2) / max(1, len(products))
    if size <= rounding * dim:
        return Certificate(dim**2, 0.0, False)
    spectrum = _form_spectrum(products) if dim <= EXACT_UP_TO else _restricted_spectrum(products)
    nullity = max(1, int(np.sum(spectrum <= max(1e-13 * size, rounding))))
    return Certificate(nullity, float(spectrum[1]) if nullity == 1 else 0.0, dim > EXACT_UP_TO)


def _form_spectrum(products: np.ndarray) -> np.ndarray:
    count, dim, _ = products.shape
    flat, identity = products.reshape(count, -1), np.eye(dim)
    cross = (flat.T @ flat).reshape((dim,) * 4).transpose(0, 2, 1, 3).reshape(dim**2, -1)
    form = np.kron(identity, (products @ products.mT).sum(axis=0)) - cross - cross.T
    form += np.kron((products.mT @ products).sum(axis=0), identity)
    return np.linalg.eigvalsh(form / count)


def _restricted_spectrum(products: np.ndarray) -> np.ndarray:
    """The form on the matrices that commute with one generic product, a space of size near d.

    That space holds the centraliser, and is spanned by u wᵀ for right and left eigenvectors of
    equal eigenvalues.
    """
    generic = np.tensordot(np.random.default_rng(0).standard_normal(len(products)), products, 1)
    values, right = np.linalg.eig(generic)
    a, b = np.nonzero(np.abs(values[:, None] - values) <= 1e-9 * np.abs(values).max())
    if len(a) > _LARGEST_FORM or np.linalg.cond(right) > 1e6:
        raise IclopsError(
            f"no certificate: beyond size {EXACT_UP_TO} the products must be diagonalisable, "
            "with mostly distinct eigenvalues"
        )
    left = np.linalg.inv(right).T

    def inner(u: np.ndarray, w: np.ndarray, v: np.ndarray, z: np.ndarray) -> np.ndarray:
        return (u.conj().T @ v)[np.ix_(a, a)] * (w.conj().T @ z)[np.ix_(b, b)]

    form = np.zeros((len(a), len(a)), right.dtype)
    for product in products:
        before, after = (product @ right, left), (right, product.T @ left)
        mixed = inner(*before, *after)
        form += inner(*before, *before) + inner(*after, *after) - mixed - mixed.conj().T
    return eigh(form / len(products), inner(right, left, right, left), eigvals_only=True)
