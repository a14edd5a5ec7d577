"""Files that outlive a run, and how a stored run is recognised again."""
