"""The error that ends `blackwell-cts repro` with a reason."""


class Refusal(Exception):
    """No reproducer can be made. The message says why."""
