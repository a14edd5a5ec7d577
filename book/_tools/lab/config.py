"""JupyterLab's settings for the book: jupyter lab --config=book/_tools/lab/config.py"""

from pathlib import Path

from traitlets.config import get_config

c = get_config()
c.LabApp.app_settings_dir = str(Path(__file__).resolve().parent)  # for overrides.json
