"""The finite-size theory against training, for Gaussian inputs and random links. It resumes.

Training is scored on sampled prompts, so it shares no moments with the theory.
"""

from iclnb import sweep
from iclnb.book.runs import other_data as runs

if __name__ == "__main__":
    for d, seeds in runs.SEEDS.items():
        for over in runs.grids(d):
            sweep(runs.problem_at(d), runs.learners(d), over, seeds, ["finite"], runs.OUT)
    sizes = runs.gaps().gap.abs()
    print(f"{len(sizes)} gaps: median {sizes.median():.1%}, worst {sizes.max():.1%}")
