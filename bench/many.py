"""The peers of bench/many.R, which says what the jobs are. Each is JOB:FILE, and gives one line."""
import os
import sys
import time

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def loglik(p: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    z = x / jnp.exp(p[1:-1])
    r = jnp.sqrt(5 * sum((z[:, None, k] - z[None, :, k]) ** 2 for k in range(x.shape[1])) + 1e-36)
    k = jnp.exp(2 * p[0]) * (1 + r + r * r / 3) * jnp.exp(-r) + jnp.exp(2 * p[-1]) * jnp.eye(len(y))
    factor = jnp.linalg.cholesky(k)
    w = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
    return -0.5 * w @ w - jnp.log(jnp.diag(factor)).sum() - len(y) * np.log(2 * np.pi) / 2


def batch(x: jax.Array, y: jax.Array, centre: jax.Array) -> str:
    count = min(1024, 2**28 // len(y) ** 2)
    step, times = jax.jit(jax.vmap(jax.value_and_grad(loglik), (0, None, None))), []
    for run in range(5):
        points = centre + 0.1 * np.random.default_rng(run).normal(size=(count, len(centre)))
        points = jax.block_until_ready(points.at[0].set(centre))
        began = time.perf_counter()
        values = jax.block_until_ready(step(points, x, y))[0]
        times.append(time.perf_counter() - began)
    return f"{1e3 * np.median(times[1:]) / count:.4f} ms each; at the centre {-values[0]:.8f}"


def sample(x: jax.Array, y: jax.Array, centre: jax.Array) -> str:
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer import MCMC, NUTS

    began = time.perf_counter()
    sampler = NUTS(potential_fn=lambda p: ((p - centre) ** 2).sum() / 2 - loglik(p, x, y), dense_mass=True)
    run = MCMC(sampler, num_warmup=500, num_samples=1000, progress_bar=False)
    run.run(jax.random.key(1), init_params=centre)
    draws = np.asarray(run.get_samples())
    seconds = time.perf_counter() - began
    size = effective_sample_size(draws[None]).min()
    return f"{size:.0f} in {seconds:.1f} s, or {size / seconds:.1f} a second; means {draws.mean(0)[:3].round(3)}"


for argument in sys.argv[1:]:
    job, path = argument.split(":", 1)
    table = jnp.asarray(np.loadtxt(path))
    inputs = table.shape[1] - 1
    centre = jnp.array([0.0] + [-1.0 if inputs == 2 else 0.5] * inputs + [-1.0])
    found = {"batch": batch, "sample": sample}[job](table[:, :-1], table[:, -1], centre)
    print(f"peer {job}, {len(table)} by {inputs}: {found}", flush=True)
