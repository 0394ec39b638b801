"""Machine code as the cache keeps it, a line of JSON and then an object file, and loading it without Numba."""

import json
from typing import NamedTuple

import llvmlite.binding as llvm


class Header(NamedTuple):
    entry: str  # a function's name
    imports: list[str]  # the symbols that it needs
    portable: bool = True  # else it holds addresses of this process


def pack(header: Header, code: bytes) -> bytes:
    return json.dumps(header).encode() + b"\n" + code


def header_of(packed: bytes) -> Header:
    return Header(*json.loads(packed.partition(b"\n")[0]))


def plainest_machine() -> llvm.TargetMachine:
    """Any processor of this one's kind."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


def link(packed: bytes) -> llvm.ExecutionEngine:
    """The code stays for as long as the result does."""
    machine = plainest_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(packed.partition(b"\n")[2]))
    engine.finalize_object()
    return engine
