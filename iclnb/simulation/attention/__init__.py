"""The paper's learners: the attention layer, and the solvers that train it.

`simulate` trains the layer's function through the reduced form (6), which is far faster.
"""

from iclnb.simulation.attention.layer import LinearSelfAttention, embed

__all__ = ["LinearSelfAttention", "embed"]
