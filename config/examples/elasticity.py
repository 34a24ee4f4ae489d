"""Linear elasticity, as a scikit-fem form. elasticity.yaml draws its coefficients."""

from skfem import BilinearForm
from skfem.helpers import ddot, div, sym_grad


@BilinearForm
def elasticity(u, v, w):
    """In Lamé's parameters the form is linear, so all tasks are assembled at once."""
    return 2 * w.shear * ddot(sym_grad(u), sym_grad(v)) + w.lame * div(u) * div(v)
