"""Contrastive learning of a linear encoder z = Wᵀx, where all is known in closed form.

Inputs are x ~ N(0, I) in n dimensions, and the positive of x is x + d with E[ddᵀ] = C, the
"covariance". Time follows the gradient flow dW/dt = −β∇ℓ. Norms of matrices are Frobenius norms.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
