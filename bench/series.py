"""celerite2's value and gradient for a Matern 3/2 series. bench/structure.R runs this.

The gradient is by celerite2's own matrices, with its compiled reverse passes. The last step, from
those to the parameters, needs JAX or PyMC and is left out.
"""
import statistics
import sys
import time

import numpy as np
from celerite2 import backprop, terms


def evaluate(t: np.ndarray, y: np.ndarray, lengthscale: float) -> float:
    term = terms.Matern32Term(sigma=1.0, rho=lengthscale, eps=1e-6)
    c, a, u, v = term.get_celerite_matrices(t, np.full_like(t, 0.09))
    size, states = u.shape
    d, w, s = backprop.factor_fwd(
        t, c, a, u, v, np.empty_like(a), np.empty_like(v), np.empty((size, states, states))
    )
    z, f = backprop.solve_lower_fwd(t, c, u, w, y, np.empty_like(y), np.empty((size, states, 1)))
    solved = z[:, 0] / d
    by_w = backprop.solve_lower_rev(
        t, c, u, w, y, z, f, -solved[:, None], *map(np.empty_like, (t, c, u, w, y))
    )[3]
    backprop.factor_rev(
        t, c, a, u, v, d, w, s, (solved**2 - 1 / d) / 2, by_w, *map(np.empty_like, (t, c, a, u, v))
    )
    return float(-(np.log(d).sum() + solved @ z[:, 0] + size * np.log(2 * np.pi)) / 2)


def main() -> None:
    t, y = np.fromfile(sys.argv[1]).reshape(2, -1)
    seconds = []
    for run in range(10):
        start = time.perf_counter()
        evaluate(t, y[:, None], 101.0 + run)
        seconds.append(time.perf_counter() - start)
    value = evaluate(t, y[:, None], 100.0)
    print(f"celerite2, matern32: {1000 * statistics.median(seconds[1:]):.1f} ms; {value:.4f}")


main()
