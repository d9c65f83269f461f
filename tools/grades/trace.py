"""Records the forms that the model executes, through its observer hook."""

import contextlib
from typing import NamedTuple

from blackwell_cts.model.ptx.syntax import Name

from ..ledger.instructions import forms_of as ledger_forms
from . import forms, scalar_forms


class Trace(NamedTuple):
    graded: set  # as `forms.py` spells them
    ledger: set


class _Tracer:
    trace = None

    def watch(self, op):
        names = [op.opcode, *(operand.text for operand in op.operands if isinstance(operand, Name))]
        listed = [form for name in names for form in ledger_forms(name, len(op.operands))]
        graded = scalar_forms.of(op) or forms.of_opcode(op.opcode)

        def executed(warp):
            self.trace.ledger.update(listed)
            if graded:
                self.trace.graded.update(graded(warp))

        return executed if listed or graded else None

    def notice(self, event, warp, **facts):
        self.trace.graded.update(forms.OF_EVENT[event](warp, **facts))


_TRACER = _Tracer()  # shared by all cases, because the model decodes a kernel anew for each observer


@contextlib.contextmanager
def tracing(device):
    """Yields a `Trace`, which gains the forms of each kernel that the model runs meanwhile."""
    device.observer, _TRACER.trace = _TRACER, Trace(set(), set())
    try:
        yield _TRACER.trace
    finally:
        device.observer = None
