"""The linear self-attention layer of Eqs. (3)-(5), written out in full as a torch module."""

import torch

from iclnb._checks import whole


def embed(features: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The embedded prompts of Eq. (3), of shape (n, D + 1, L + 1).

    `features` (n, L + 1, D) and `y` (n, L + 1) have the query first, as from `sample`.
    Here it moves to the last column, and its label is masked.
    """
    if features.ndim != 3 or features.shape[:2] != y.shape:
        raise ValueError(
            "features and y must have shapes (n, L + 1, D) and (n, L + 1), "
            f"got {tuple(features.shape)} and {tuple(y.shape)}."
        )
    masked = torch.cat([torch.zeros_like(y[:, :1]), y[:, 1:]], dim=1)
    return torch.cat([features, masked[..., None]], dim=2).roll(-1, dims=1).mT


class LinearSelfAttention(torch.nn.Module):
    """Eq. (4) under the constraint (5), in float64.

    Attributes:
        weights: W, the trainable D x D matrix; it starts at zero.
        value_free: The starred top rows of the value matrix, of shape (D, D + 1).
        key_query_free: The starred last column of the key-query matrix, of shape (D + 1, 1).
    """

    value_free: torch.Tensor
    key_query_free: torch.Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        size = whole("n_features", n_features)
        self.weights = torch.nn.Parameter(torch.zeros(size, size, dtype=torch.float64))
        self.register_buffer("value_free", torch.zeros(size, size + 1, dtype=torch.float64))
        self.register_buffer("key_query_free", torch.zeros(size + 1, 1, dtype=torch.float64))

    def attend(self, embedded: torch.Tensor) -> torch.Tensor:
        """The layer's whole output, Eq. (4)."""
        zeros = self.weights.new_zeros(1, len(self.weights))
        value = torch.cat([self.value_free, torch.cat([zeros, zeros.new_ones(1, 1)], dim=1)])
        key_query = torch.cat([torch.cat([self.weights.T, zeros]), self.key_query_free], dim=1)
        context = embedded.shape[-1] - 1
        return embedded + value @ embedded @ (embedded.mT @ key_query @ embedded) / context

    def forward(self, features: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        """The predicted query labels: the bottom-right entry of the output."""
        return self.attend(embed(features, y))[:, -1, -1]
