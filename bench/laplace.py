"""JAX's Laplace likelihood of a logit model, for bench/families.R.   laplace.py FILE N COLUMNS

FILE holds x and then y, as column-major doubles. It prints "jax", the milliseconds for a value and
gradient from a nearby mode, and then those at the start. Two free Newton steps and one that is
differentiated are fewer than full accuracy needs, which is generous to JAX.
"""
import math
import os
import sys

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve

from peers import time_ms

jax.config.update("jax_enable_x64", True)


def newton(k: jax.Array, y: jax.Array, f: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    chance = jax.nn.sigmoid(f)
    w = jnp.sqrt(chance * (1 - chance))
    root = jnp.linalg.cholesky(jnp.eye(len(y)) + w[:, None] * k * w)
    b = w * w * f + y - chance
    a = b - w * cho_solve((root, True), w * (k @ b))
    return a, k @ a, root


def loglik(logs: jax.Array, x: jax.Array, y: jax.Array, f: jax.Array) -> tuple[jax.Array, jax.Array]:
    z = x / jnp.exp(logs[1:])
    r = jnp.sqrt(5 * sum((z[:, None, k] - z[None, :, k]) ** 2 for k in range(x.shape[1])) + 1e-36)
    k = jnp.exp(2 * logs[0]) * (1 + r + r * r / 3) * jnp.exp(-r)
    for _ in range(2):
        f = newton(jax.lax.stop_gradient(k), y, f)[1]
    a, f, _ = newton(k, y, jax.lax.stop_gradient(f))
    root = newton(k, y, f)[2]
    return (y * f - jax.nn.softplus(f)).sum() - a @ f / 2 - jnp.log(jnp.diag(root)).sum(), f


def main(path: str, n: int, columns: int) -> None:
    data = np.fromfile(path).reshape(columns + 1, n).T
    x, y = jnp.asarray(data[:, :-1]), jnp.asarray(data[:, -1])
    step = jax.jit(jax.value_and_grad(loglik, has_aux=True))
    start = np.log([1.0] + [math.sqrt(columns / 8)] * columns)
    mode = jnp.zeros(n)
    for _ in range(3):
        (value, mode), gradient = step(start, x, y, mode)
    ms = time_ms(lambda run: jax.block_until_ready(step(start + 0.01 * (run + 1), x, y, mode)))
    print("jax", ms, float(value), *np.asarray(gradient).tolist())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
