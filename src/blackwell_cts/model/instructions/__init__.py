"""One module for each family of PTX instructions. Importing a module registers its decoders."""

from blackwell_cts.model.instructions import (  # noqa: F401
    arithmetic,
    bitwise,
    comparison,
    convert,
    lanes,
    move,
)
