"""Write each of the paper's figures as a PDF, with its data as CSV, to _build/figures."""

from pathlib import Path

import matplotlib.pyplot as plt

from iclnb.book.figures import paper
from iclnb.plotting import use_style

OUT = Path(__file__).resolve().parents[2] / "_build" / "figures"


def export(folder: Path) -> None:
    use_style()
    folder.mkdir(parents=True, exist_ok=True)
    for name in (f"figure{number}" for number in range(1, 7)):
        fig, data = getattr(paper, name)()
        fig.savefig(folder / f"{name}.pdf", dpi=300)
        plt.close(fig)
        data.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    export(OUT)
    print(f"Wrote six figures and their data to {OUT}")
