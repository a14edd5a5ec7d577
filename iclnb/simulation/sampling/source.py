"""The prompts of one problem and seed, as trainers and the scorer ask for them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch

from iclnb import _memory
from iclnb.data.problem import TRAINING_FIELDS, Problem
from iclnb.data.prompt_law import SPLITS, TEST_SPLITS
from iclnb.features import RAW_INPUTS, FeatureMap
from iclnb.simulation.sampling.direct import DirectStream
from iclnb.simulation.sampling.prompts import PromptStream, pool_needs
from iclnb.simulation.sampling.stream import Stream, Summarised
from iclnb.simulation.sampling.summaries import Summaries, precision, storage_type

_SUMMARIES_OF = {
    "train": "the training prompts' summaries (reduce n_prompts, d or degrees)",
    "readout": "the readout's prompts (reduce readout_prompts)",
    **dict.fromkeys(TEST_SPLITS, "the test prompts' summaries (reduce n_test, d or degrees)"),
}


def check_sampler(sampler: str, problem: Problem, h: FeatureMap | None, name: str) -> None:
    """Refuse a sampler that cannot draw what the learner `name` sees: `h`, or whole prompts."""
    if _stream_type(sampler) is DirectStream and h != RAW_INPUTS:
        raise ValueError(
            f"sampler='summaries' draws only the mean of y x over a context, and {name!r} "
            "needs more of it. Use sampler='prompts', or a learner of degree 1: "
            "LinearAttention(), FeatureLearner() or KernelLearner(degrees=(1,))."
        )
    for split in SPLITS:
        _stream_type(sampler).check(problem.prompt_law(split))


def _stream_type(sampler: str) -> type[Stream]:
    if not isinstance(sampler, str) or sampler not in ("prompts", "summaries"):
        raise ValueError(f"sampler must be one of ('prompts', 'summaries'), got {sampler!r}.")
    return PromptStream if sampler == "prompts" else DirectStream


def training_part(problem: Problem) -> tuple[Any, ...]:
    """All of a problem that a fit depends on."""
    return problem.prompt_law("train"), *(getattr(problem, name) for name in TRAINING_FIELDS)


class Source:
    """Draws prompts on demand, and keeps their summaries under all of `feature_maps`."""

    def __init__(
        self,
        problem: Problem,
        seed: int,
        sampler: str = "prompts",
        feature_maps: Iterable[FeatureMap] = (),
        progress: bool = False,
    ) -> None:
        self.problem, self.seed, self.sampler, self.progress = problem, seed, sampler, progress
        self.feature_maps = list(dict.fromkeys(feature_maps))
        self._stream_type = _stream_type(sampler)
        self._prompts: dict[str, PromptStream] = {}
        self._kept: dict[tuple[Any, ...], Summaries] = {}

    def moved_to(self, problem: Problem) -> "Source":
        """The source of another problem. If its training prompts are ours, it keeps ours all."""
        moved = Source(problem, self.seed, self.sampler, self.feature_maps, self.progress)
        if problem.prompt_law("train") == self.problem.prompt_law("train"):
            moved._kept = self._kept
        return moved

    @cached_property
    def pool(self) -> np.ndarray | None:
        """The training pool; None if it is infinite."""
        return self.problem.prompt_law("train").pool(self.seed)

    def prompts(self, split: str) -> PromptStream:
        """The whole prompts of a split, which are never kept."""
        if split not in self._prompts:
            self._prompts[split] = PromptStream(self.problem.prompt_law(split), split, self.seed)
        return self._prompts[split]

    def summaries(self, split: str, n: int) -> Summarised:
        """The first n prompts of a split. Only those that are missing are drawn."""
        key = self._key(split, n)
        if key not in self._kept:
            stream = self._stream_type(self.problem.prompt_law(split), split, self.seed)
            self._kept[key] = Summaries(stream, self._maps(split), key[-1])
        kept = self._kept[key]
        kept.extend(n, self.progress)
        v = {h: summaries[:n] for h, summaries in kept.v.items()}
        return Summarised(kept.x0[:n], kept.y0[:n], kept.task[:n], v)

    def reserve(self, counts: dict[str, int], others: dict[str, int]) -> None:
        """Refuse a run that cannot fit, even without the summaries kept for other problems.

        `counts` are the summaries that it will ask for, by split, and `others` its further bytes.
        """
        problem, needs = self.problem, others | pool_needs(self.problem, len(SPLITS) + 1)
        for split, n in counts.items():
            dtype = self._key(split, n)[-1]
            per_prompt = 8 * (problem.d + 2) + sum(
                h.dimension(problem.d) * storage_type(h, dtype).itemsize for h in self._maps(split)
            )
            copies = 1 if split == "train" else 2  # the others are also scored all at once
            what = _SUMMARIES_OF[split]
            needs[what] = needs.get(what, 0) + copies * n * per_prompt
        longest = max(problem.context, problem.test_length)
        needs["one prompt on each thread (reduce context or test_context)"] = (
            self._stream_type.working_bytes(longest, problem.d) * torch.get_num_threads()
        )

        wanted = [self._key(split, n) for split, n in counts.items()]
        reused = {key: kept for key, kept in self._kept.items() if key in wanted}
        held = sum(kept.nbytes for kept in reused.values())
        if sum(needs.values()) > _memory.available_bytes() + held:
            self._kept = reused
        _memory.require_memory(needs, held)

    def _maps(self, split: str) -> list[FeatureMap]:
        return [RAW_INPUTS] if split == "readout" else self.feature_maps

    def _key(self, split: str, n: int) -> tuple[Any, ...]:
        law = self.problem.prompt_law(split)
        return split, law, precision(n, law)
