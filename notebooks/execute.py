"""Runs every notebook in this folder, and fails on the first error. The files are left as they are."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

for path in sorted(Path(__file__).parent.glob("*.ipynb")):
    NotebookClient(nbformat.read(path, as_version=4), timeout=600, kernel_name="python3").execute()
    print(f"{path.name} ran")
