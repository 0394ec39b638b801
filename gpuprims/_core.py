"""Pickles made by release 0.1.0 name `Operator` and `NoDeviceError` by these modules."""

import sys

from ._model import errors, operators

sys.modules.update({f"{__name__}.errors": errors, f"{__name__}.operators": operators})
