"""The CUDA peers, for the R benchmarks to call. Each line of output is a name, then numbers.

    peers.py jax|gpytorch FILE N COLUMNS   milliseconds, log likelihood, gradient by log parameters
    peers.py parts N                       milliseconds for PyTorch's versions of the parts
    peers.py algebra JOB:N ...             the same for the jobs of algebra.R

FILE holds x and then y, as column-major doubles. Everything is in double precision, with the data
on the device already and the result back on the host.
"""
import math
import os
import statistics
import sys
import time
from typing import Callable

import numpy as np

Job = Callable[[np.ndarray], list[float]]


def time_ms(job: Callable[[int], object], wait: Callable[[], None] = lambda: None) -> float:
    """The median of up to 9 runs, after one to warm up."""
    times: list[float] = []
    while len(times) < 10 and (len(times) < 4 or sum(times[1:]) < 2):
        wait()
        start = time.perf_counter()
        job(len(times))
        wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def jax_job(x: np.ndarray, y: np.ndarray) -> Job:
    # The default allocator is faster, but runs out of memory at the largest size.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform" if len(y) > 20000 else "default"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    points, response = jnp.asarray(x), jnp.asarray(y)

    @jax.jit
    @jax.value_and_grad
    def loglik(logs: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
        p = jnp.exp(logs)
        z = x / p[1:-1]
        squares = sum((z[:, None, k] - z[None, :, k]) ** 2 for k in range(x.shape[1]))
        r = jnp.sqrt(5 * squares + 1e-36)
        k = p[0] ** 2 * (1 + r + r * r / 3) * jnp.exp(-r) + p[-1] ** 2 * jnp.eye(len(y))
        factor = jnp.linalg.cholesky(k)
        w = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return -w @ w / 2 - jnp.log(jnp.diag(factor)).sum() - len(y) * math.log(2 * math.pi) / 2

    def job(logs: np.ndarray) -> list[float]:
        value, gradient = jax.device_get(loglik(logs, points, response))
        return [float(value), *gradient.tolist()]

    return job


def gpytorch_job(x: np.ndarray, y: np.ndarray) -> Job:
    import gpytorch
    import torch

    torch.set_default_dtype(torch.float64)
    torch.set_default_device("cuda")
    points, response = torch.tensor(x), torch.tensor(y)

    def on_logs() -> gpytorch.constraints.Positive:
        return gpytorch.constraints.Positive(transform=torch.exp, inv_transform=torch.log)

    class Model(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            noise = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=on_logs())
            super().__init__(points, response, noise)
            matern = gpytorch.kernels.MaternKernel(
                2.5, ard_num_dims=x.shape[1], lengthscale_constraint=on_logs())
            self.kernel = gpytorch.kernels.ScaleKernel(matern, outputscale_constraint=on_logs())

        def forward(self, at: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(torch.zeros(len(at)), self.kernel(at))

    model = Model()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    raws = [model.kernel.raw_outputscale, model.kernel.base_kernel.raw_lengthscale,
            model.likelihood.raw_noise]
    powers = np.array([2.0] + [1.0] * x.shape[1] + [2.0])  # GPyTorch holds variances

    def job(logs: np.ndarray) -> list[float]:
        torch.nn.utils.vector_to_parameters(torch.tensor(logs * powers), raws)
        with gpytorch.settings.max_cholesky_size(10**9):
            value = likelihood(model(points), response) * len(y)
            gradient = torch.cat([g.flatten() for g in torch.autograd.grad(value, raws)])
        return [value.item(), *(gradient.cpu().numpy() * powers).tolist()]

    return job


def headline(peer: str, path: str, n: int, columns: int) -> None:
    data = np.fromfile(path).reshape(columns + 1, n).T
    job = {"jax": jax_job, "gpytorch": gpytorch_job}[peer](data[:, :-1].copy(), data[:, -1].copy())
    start = np.log([1.0] + [math.sqrt(columns / 8)] * columns + [math.sqrt(0.1)])
    print(peer, time_ms(lambda run: job(start + 0.01 * (run + 1))), *job(start))


def parts(n: int) -> None:
    import torch

    torch.set_default_dtype(torch.float64)
    torch.set_default_device("cuda")

    def report(name: str, job: Callable[[], object]) -> None:
        print(name, time_ms(lambda _: job(), torch.cuda.synchronize))

    a, b = torch.randn(8192, 8192), torch.randn(8192, 8192)
    report("product_nn", lambda: a @ b)
    report("product_nt", lambda: a @ b.T)
    report("product_tn", lambda: a.T @ b)
    report("product_tt", lambda: a.T @ b.T)
    a_single, b_single = a.float(), b.float()
    report("product_single", lambda: a_single @ b_single.T)

    x = 2 * torch.rand(n, 8) - 1
    k = torch.cdist(x, x).neg_().exp_()
    k.diagonal().add_(0.1)
    factor, identity, bar = torch.linalg.cholesky(k), torch.eye(n), torch.randn(n, n).tril_()
    copy = torch.empty_like(k)
    report("copy", lambda: copy.copy_(k))
    report("tcrossprod", lambda: k @ k.T)
    report("cholesky", lambda: torch.linalg.cholesky_ex(k))
    report("tri_inverse", lambda: torch.linalg.solve_triangular(factor, identity, upper=False))
    report("chol2inv", lambda: torch.cholesky_inverse(factor))
    if n <= 16384:
        k.requires_grad_()
        report("cholesky_adjoint", lambda: torch.autograd.grad(torch.linalg.cholesky(k), k, bar))


def algebra(names: list[str]) -> None:
    import torch

    torch.set_default_dtype(torch.float64)

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(*shape, device="cuda")

    def job_for(kind: str, n: int) -> Callable[[], object]:
        a, one, few = random(n, n), random(n, 1), random(n, 16)
        if kind in ("symmetric_times_vector", "eigen"):
            a = a + a.T
        if "_solve" in kind:
            a.diagonal().add_(n)
        on_host = a.cpu() if kind == "upload" else None
        return {
            "times_vector": lambda: a @ one,
            "transposed_times_vector": lambda: a.T @ one,
            "symmetric_times_vector": lambda: a @ one,
            "times_16": lambda: a @ few,
            "forward_solve": lambda: torch.linalg.solve_triangular(a, one, upper=False),
            "back_solve": lambda: torch.linalg.solve_triangular(a.T, one, upper=True),
            "forward_solve_16": lambda: torch.linalg.solve_triangular(a, few, upper=False),
            "solve": lambda: torch.linalg.solve(a, one),
            "upload": lambda: on_host.cuda(),
            "download": lambda: a.cpu(),
            "eigen": lambda: torch.linalg.eigh(a),
            "qr": lambda: torch.geqrf(a),
            "qr_with_q": lambda: torch.linalg.qr(a),
            "svd": lambda: torch.linalg.svd(a),
        }[kind]

    for name in names:
        kind, n = name.split(":")
        job = job_for(kind, int(n))
        print(name, time_ms(lambda _: job(), torch.cuda.synchronize))


if __name__ == "__main__":
    if sys.argv[1] == "parts":
        parts(int(sys.argv[2]))
    elif sys.argv[1] == "algebra":
        algebra(sys.argv[2:])
    else:
        headline(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
