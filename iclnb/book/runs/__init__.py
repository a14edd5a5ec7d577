"""The book's stored runs, each with its settings. The scripts in book/_scripts make them."""

from pathlib import Path

import pandas as pd

RUNS = Path(__file__).parent


def stored_table(run: str, folder: str = "sweep") -> pd.DataFrame:
    """The rows of one sweep of a run, such as "figure2". Unlike `sweep`, this never writes."""
    return pd.read_csv(RUNS / run / folder / "table.csv")
