"""Our own exceptions."""


class NoDeviceError(RuntimeError):
    """A GPU was asked for and cannot be used. The message gives the cause and the cure."""


NoDeviceError.__module__ = "gpuprims"  # the name under which it is pickled


class AssemblerError(RuntimeError):
    """A kernel cannot be assembled. The message has the assembler's log."""
