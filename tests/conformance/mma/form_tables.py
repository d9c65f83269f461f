"""Helpers for kernels that hold a table of instructions, and pick one at run time."""


def form_list(instructions):
    """The value of the macro FORMS."""
    return "".join(f'FORM({index}, "{text}")' for index, text in enumerate(instructions))


def vector(name, count):
    """`{d0, d1, d2}`, for registers that the kernel has declared."""
    return "{" + ", ".join(f"{name}{index}" for index in range(count)) + "}"
