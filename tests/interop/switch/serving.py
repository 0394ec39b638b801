import contextlib
from unittest import mock

import gpuprims as gp
from gpuprims._interop.torch.switch import ids, rows


@contextlib.contextmanager
def served(**options):
    """Fails unless one of our calls is made inside it."""
    watching = (mock.patch.object(module, "dispatch", wraps=module.dispatch) for module in (rows, ids))
    with next(watching) as plain, next(watching) as other, gp.torch.reproducible(**options):
        yield
    assert plain.called or other.called
