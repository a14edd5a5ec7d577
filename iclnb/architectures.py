"""A Transformer for prompts, to give to `ModuleLearner`."""

from __future__ import annotations  # the API page imports this with a stand-in for torch

import torch
from torch import Tensor, nn

from iclnb._checks import instance, whole

__all__ = ["Transformer"]


class Block(nn.Module):
    """Softmax attention, then a ReLU network, each added to the tokens after a layer norm."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        layers = [nn.Linear(width, width) for _ in range(4)]
        self.query, self.key, self.value, self.mix = layers
        self.network = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, tokens: Tensor, rows: slice, mask: Tensor | None = None) -> Tensor:
        """Update the tokens in `rows`. Each attends to all, or to the first few as `mask` says."""
        normed = self.norm(tokens)
        seen = normed if mask is None else normed[:, : mask.shape[1]]
        parts = self.query(normed[:, rows]), self.key(seen), self.value(seen)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = nn.functional.scaled_dot_product_attention(q, k, v, mask)
        tokens = tokens[:, rows] + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.network(tokens)


class Transformer(nn.Module):
    """Blocks of softmax attention on the tokens (x, y, is y hidden?), with no positions.

    Give `ModuleLearner` the class, or for other settings `partial(Transformer, depth=4)`.

    Args:
        d: The dimension of the inputs.
        depth: The number of blocks.
        width: The size of a token, a multiple of `heads`.
        heads: The number of attention heads.
        causal: False predicts the query's label. True predicts every label from the
            demonstrations before it, and needs `ModuleLearner(positions="all")`.
    """

    def __init__(
        self, d: int, depth: int = 2, width: int = 32, heads: int = 2, causal: bool = False
    ) -> None:
        super().__init__()
        d, depth = whole("d", d), whole("depth", depth)
        width, heads = whole("width", width), whole("heads", heads)
        instance("causal", causal, bool, "True or False")
        if width % heads:
            raise ValueError(f"heads={heads} does not divide width={width}. Change one of them.")
        self.causal = causal
        self.embed, self.read = nn.Linear(d + 2, width), nn.Linear(width, 1)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(depth))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        if self.causal:
            return self._every_label(x, y)
        hidden = torch.zeros_like(y)
        hidden[:, 0] = 1
        return self._run(torch.cat([x, y[..., None], hidden[..., None]], dim=2), slice(1))[:, 0]

    def _every_label(self, x: Tensor, y: Tensor) -> Tensor:
        """Each input enters twice: with its label as a demonstration, and without it as a query.

        The demonstrations move one place on, behind an empty token. So a token at place l of
        either kind attends to the first l demonstrations, and nothing attends to a query.
        """
        length, zero = x.shape[1], torch.zeros_like(y[..., None])
        shown = nn.functional.pad(torch.cat([x, y[..., None], zero], dim=2)[:, :-1], (0, 0, 1, 0))
        asked = torch.cat([x, zero, zero + 1], dim=2)
        mask = x.new_full((length, length), -torch.inf).triu(1).repeat(2, 1)
        return self._run(torch.cat([shown, asked], dim=1), slice(length, None), mask)

    def _run(self, tokens: Tensor, queries: slice, mask: Tensor | None = None) -> Tensor:
        tokens = self.embed(tokens)
        for k, block in enumerate(self.blocks, 1):
            # After the last block only the queries are read.
            rows = queries if k == len(self.blocks) else slice(None)
            tokens = block(tokens, rows, None if mask is None else mask[rows])
        return self.read(tokens)[..., 0]
