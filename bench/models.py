"""JAX's version of the sparse bound in gradients.R.

    models.py FILE N COLUMNS M   milliseconds, the value, and its gradient

FILE holds x and then y, as column-major doubles. The first M rows of x are the inducing points.
"""
import os
import sys

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from peers import time_ms

jax.config.update("jax_enable_x64", True)

Parameters = dict[str, jax.Array]


def matern52(p: Parameters, a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = a / jnp.exp(p["scale"]), b / jnp.exp(p["scale"])
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    r = jnp.sqrt(5 * jnp.maximum(squares, 1e-30))
    return jnp.exp(2 * p["sigma"]) * (1 + r + r * r / 3) * jnp.exp(-r)


@jax.jit
@jax.value_and_grad
def sparse_bound(p: Parameters, x: jax.Array, y: jax.Array) -> jax.Array:
    """Titsias's bound, with the inducing points among the parameters."""
    z, noise, n = p["z"], jnp.exp(p["noise"]), len(y)
    eye = jnp.eye(len(z))
    lower = jnp.linalg.cholesky(matern52(p, z, z) + 1e-6 * eye)
    a = solve_triangular(lower, matern52(p, z, x), lower=True) / noise
    gram = a @ a.T
    root = jnp.linalg.cholesky(gram + eye)
    c = solve_triangular(root, a @ y, lower=True) / noise
    lost = n * jnp.exp(2 * p["sigma"]) / noise**2 - jnp.trace(gram)
    return jnp.log(jnp.diag(root)).sum() + n * p["noise"] + (y @ y / noise**2 - c @ c + lost) / 2


def main(path: str, n: int, columns: int, m: int) -> None:
    cells = np.fromfile(path).reshape(columns + 1, n).T
    x, y = jnp.asarray(cells[:, :-1]), jnp.asarray(cells[:, -1])
    start = {"sigma": np.zeros(()), "scale": np.zeros(columns), "noise": -np.ones(()),
             "z": cells[:m, :-1]}

    def job(run: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        moved = {name: value + 0.01 * run for name, value in start.items()}
        return jax.device_get(sparse_bound(moved, x, y))

    value, gradient = job(0)
    slopes = np.concatenate([gradient[name].ravel(order="F") for name in start])
    print("jax", time_ms(lambda run: job(run + 1)), float(value), *slopes.tolist())


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
