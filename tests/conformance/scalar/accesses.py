"""Runs loads, stores and reductions of global memory through kernels/scalar/access.cu."""

import numpy as np

from blackwell_cts.every_sm import launch_on_every_sm, per_sm

from ..tma.copies import unique_bytes

THREADS = 128


def as_forms(statements):
    """The statements as the value of a kernel's FORMS macro."""
    return " ".join(f'FORM("{statement}")' for statement in statements)


def width(opcode):
    """The width in bits of the opcode's type."""
    return int(opcode.rpartition(".")[2][1:])


def registers_of(opcode, threads=THREADS):
    """What kernels/include/named_registers.cuh loads: a row for each register, of the bytes for each thread."""
    return unique_bytes(threads * width(opcode), salt=1).reshape(8, threads, -1)


def access(device, statements, statement, memory, offsets, registers):
    """Memory and the registers after one statement. Those of `statements` that have its width share a compile."""
    bits = width(statement.split()[0])
    alike = [other for other in statements if width(other.split()[0]) == bits]
    kernel = device.module("scalar/access.cu", FORMS=as_forms(alike), REGISTER_BITS=bits).kernel("access")
    memory, registers = device.array(memory), device.array(registers)
    arguments = per_sm(memory), device.array(offsets.astype(np.uint32)), per_sm(registers)
    launch_on_every_sm(kernel, *arguments, np.uint32(alike.index(statement)), block=len(offsets))
    return memory.numpy(), registers.numpy()
