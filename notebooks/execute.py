"""Runs the notebooks in this folder, and fails if any cell does. Without --save, the files are left as they are."""

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

FOLDER = Path(__file__).resolve().parent


def execute(notebook: nbformat.NotebookNode) -> None:
    # The kernel starts in this folder, where relative entries would point elsewhere.
    inherited = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(FOLDER.parent), *inherited]),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    }
    with tempfile.TemporaryDirectory() as sockets:
        # With no folders to search, the only kernel is the running interpreter's.
        manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":  # notebooks that start together could otherwise race for a port
            manager.transport, manager.ip = "ipc", os.path.join(sockets, "kernel")
        client = NotebookClient(notebook, manager, timeout=600, record_timing=False, coalesce_streams=True)
        client.execute(cwd=FOLDER, env=environment, cleanup_kc=True)


def move_warnings_to_terminal(notebook: nbformat.NotebookNode) -> None:
    """They are for whoever runs this, and they name this machine's files."""
    for cell in notebook.cells:
        for output in [output for output in cell.get("outputs", []) if output.get("name") == "stderr"]:
            print(output.text, end="", file=sys.stderr)
            cell.outputs.remove(output)


def run(path: Path, save: bool) -> bool:
    if path.stem == "training" and not importlib.util.find_spec("torch"):
        print(f"{path.name} is skipped, as PyTorch is not installed")
        return True
    notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
    try:
        execute(notebook)
    except CellExecutionError as error:
        print(f"{path.name} failed\n{error}", file=sys.stderr)
        return False
    move_warnings_to_terminal(notebook)
    if save:
        notebook.metadata.language_info = {"name": "python"}
        nbformat.write(notebook, path)
    print(f"{path.name} ran in {time.perf_counter() - start:.0f} s{', and is saved' if save else ''}", flush=True)
    return True


def main() -> None:
    known = {path.stem: path for path in sorted(FOLDER.glob("*.ipynb"))}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", type=lambda name: Path(name).stem, help="by default, all of them")
    parser.add_argument("--save", action="store_true", help="write the outputs into each notebook that succeeds")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no notebook {unknown[0]}; choose from {', '.join(known)}")
    succeeded = [run(known[name], arguments.save) for name in arguments.names or known]
    sys.exit(0 if all(succeeded) else 1)


if __name__ == "__main__":
    main()
