"""How tests and tools connect to the kernels that run the pages."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

# Explorers then compute every setting, for the HTML; a reader's kernel computes one at a time.
ENVIRONMENT = {"ICLNB_BUILD": "1"}
ACCURACY = str(Path(__file__).with_name("accuracy.py"))
# This leaves no name behind, which would hide a page's missing import.
START = f"__import__('runpy').run_path({ACCURACY!r}, run_name='__main__')"
ARGUMENTS = [f"--IPKernelApp.exec_lines={START}"]
LONGEST_FOLDER = 90  # the path of a socket file is limited to about 104 bytes


def connection() -> dict[str, str]:
    """Arguments for a `KernelManager`: socket files of its own, where the system allows.

    Jupyter's default is to pick free ports that the kernel binds a moment later. Now and
    then one is taken by that time, and the page fails for no fault of its own.
    """
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if os.name != "posix" or len(os.fsencode(folder)) > LONGEST_FOLDER:
        return {}
    return {"transport": "ipc", "ip": os.path.join(folder, "kernel")}
