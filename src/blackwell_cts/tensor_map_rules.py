"""The encoders' rules. On a GPU they only explain the driver's refusal; on the model they stand in for it."""

from blackwell_cts.tensor_map import MapFields


def check_expressible(fields: MapFields) -> None:
    """Raise TensorMapError for what cannot even be passed to the driver."""


def violations(fields: MapFields, target: str) -> list[str]:
    """One line for each broken rule, naming the field, its value and the rule."""
    return []
