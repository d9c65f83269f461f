"""A CPU model that executes PTX a warp at a time, and reports what hardware would let pass."""

from blackwell_cts.model.device import ModelDevice

__all__ = ["ModelDevice"]
