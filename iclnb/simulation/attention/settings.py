"""Every threshold by which the solvers choose a method, and every tolerance at which they stop."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverSettings:
    """A `Design` carries these to each solver. Tests and the benchmark use other values."""

    block_rows: int = 2048
    # Above this size H is recomputed from x0 on every pass, which halves the memory of a large run.
    stored_feature_bytes: int = 2**30

    # Up to this many entries in the design matrix, factorising is affordable if iterating is slow.
    largest_dense: int = 2**25
    # Up to this many multiplications in one product, float64 and a tight tolerance cost little.
    small_product: int = 2**26
    tight_tolerance: float = 1e-9
    tolerance: float = 1e-4
    max_iterations: int = 5000
    largest_core: int = 16_384  # rows of the matrix that TaskPreconditioner factorises

    # Stage I through a nonlinear readout.
    rounds: int = 200
    steps_per_round: int = 25
    largest_gram: int = 2048
    at_rest: float = 1e-6  # the largest relative move of the weights in the last round
    # On the gradient, relative to its size at W = 0. It cannot vanish if scores sit on a kink.
    gradient_tolerance: float = 1e-5
    kink_tolerance: float = 3e-2
