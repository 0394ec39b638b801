"""The one exception of our own."""


class NoDeviceError(RuntimeError):
    """A GPU was asked for and cannot be used. The message gives the cause and the cure."""


NoDeviceError.__module__ = "gpuprims"  # the name under which it is pickled
