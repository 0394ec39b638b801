"""The oldest PyTorch for anything beyond calls on plain tensors."""

import torch

OLDEST = "2.9"


IS_RECENT = torch.__version__ >= f"{OLDEST}.0.dev0"  # it compares as a version, not as text


def too_old(needing: str) -> str:
    return f"PyTorch is {torch.__version__}, and gpuprims needs {OLDEST} or later for {needing}"
