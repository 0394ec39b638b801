"""The C structures that the handler reads: XLA's, as far as it reads them, and our own shelf of programs.

XLA's are named as in jaxlib's `xla/ffi/api/c_api.h`, to which a test holds them.
"""

from ctypes import Structure, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p

API_VERSION = 0, 3
METADATA_EXTENSION = 1
FIT_FOR_CUDA_GRAPHS = 1  # a trait
INTERNAL_ERROR = 13

_HEAD = ("struct_size", c_size_t), ("extension_start", c_void_p)


class ApiVersion(Structure):
    _fields_ = (*_HEAD, ("major_version", c_int), ("minor_version", c_int))


class Metadata(Structure):
    _fields_ = ("struct_size", c_size_t), ("api_version", ApiVersion), ("traits", c_uint32)


class MetadataExtension(Structure):
    _fields_ = ("struct_size", c_size_t), ("type", c_int), ("next", c_void_p), ("metadata", c_void_p)


class Api(Structure):
    _fields_ = (
        *_HEAD, ("api_version", ApiVersion), ("internal_api", c_void_p), ("XLA_FFI_Error_Create", c_void_p),
        ("others", c_void_p * 3), ("XLA_FFI_Stream_Get", c_void_p),
    )  # fmt: skip


class ErrorCreateArgs(Structure):
    _fields_ = (*_HEAD, ("message", c_char_p), ("errc", c_int))


class StreamGetArgs(Structure):
    _fields_ = (*_HEAD, ("ctx", c_void_p), ("stream", c_void_p))


class Buffer(Structure):
    _fields_ = (*_HEAD, ("dtype", c_int), ("data", c_void_p))


class Scalar(Structure):
    _fields_ = ("dtype", c_int), ("value", c_void_p)


class Args(Structure):
    """The results are laid out likewise."""

    _fields_ = (*_HEAD, ("size", c_int64), ("types", c_void_p), ("args", c_void_p))


class Attrs(Structure):
    _fields_ = (*_HEAD, ("size", c_int64), ("types", c_void_p), ("names", c_void_p), ("attrs", c_void_p))


class CallFrame(Structure):
    _fields_ = (
        *_HEAD, ("api", c_void_p), ("ctx", c_void_p), ("stage", c_int),
        ("args", Args), ("rets", Args), ("attrs", Attrs),
    )  # fmt: skip


# Ours

SHELF_SYMBOL = "gpuprims_shelf"
BUCKETS = 1 << 12
ENVIRONMENT_WORDS = 8  # more than any `fenv_t` takes


class Entry(Structure):
    """One program, for one device."""

    _fields_ = (
        ("digest", c_int64), ("context", c_void_p), ("get_context", c_void_p), ("code", c_char_p),
        ("following", c_void_p),
    )  # fmt: skip


class Shelf(Structure):
    """Messages for errors, a floating-point environment, and a hash table of entries."""

    _fields_ = (
        ("unknown", c_char_p), ("not_launched", c_char_p), ("raised", c_char_p),
        ("environment", c_int64 * ENVIRONMENT_WORDS), ("chains", c_void_p * BUCKETS),
    )  # fmt: skip
