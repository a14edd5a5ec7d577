"""The finite-size theory against training, for Gaussian inputs and random links. It resumes.

Training is scored on sampled prompts, so it shares no moments with the theory. The three problems
that missed by over 6% get more seeds, to tell noise from bias. They were chosen after the fact, so
they are stored apart, and their seeds are new. The whole takes about ten CPU-minutes.
"""

from iclnb import sweep
from iclnb.book.runs import other_data as runs

if __name__ == "__main__":
    for d, seeds in runs.SEEDS.items():
        for over in runs.grids(d):
            sweep(runs.problem_at(d), runs.learners(d), over, seeds, ["finite"], runs.OUT)

    (shifted, skewed, _, everything), (linear, kernel, _) = (
        runs.grids(8),
        runs.learners(8),
    )
    for learner, over in [(linear, shifted), (linear, everything), (kernel, skewed)]:
        over, seeds = over | {"n_prompts": [512]}, range(100, 148)
        sweep(runs.problem_at(8), learner, over, seeds, ["finite"], runs.MISSES)

    sizes = runs.gaps().gap.abs()
    print(f"{len(sizes)} gaps: median {sizes.median():.1%}, worst {sizes.max():.1%}")
    print(runs.gaps("misses").round(3).to_string())
