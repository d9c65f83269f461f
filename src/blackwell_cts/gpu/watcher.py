"""Follows one GPU's health during a run. NVML is asked in a child process, where a query can be given a deadline."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from blackwell_cts.gpu.process import Killed, NoAnswer, Process
from blackwell_cts.health import DECIDING_FIELDS, HARDWARE_XIDS, Health, Xid, slowdown

QUERY_SECONDS = 30.0  # starting NVML is slow without persistence mode
_LISTEN_SECONDS = 1.0
_SHARING_SECONDS = 3.0  # between looks at the GPU's processes
_MOST_XIDS_PER_CODE = 100
_MOST_CHILDREN = 5  # after which only the end of the run gets another


class Watcher:
    """A thread that keeps `health` up to date. It replaces a child process that dies or misses its deadline."""

    def __init__(self, uuid: str, sample_seconds: float | None = None) -> None:
        self.health = Health()
        self.was_killed = False  # whether the host has killed a child
        self._uuid = uuid
        self._sample_seconds = sample_seconds
        self._started = time.monotonic()
        self._child: Process | None = None
        self._children = 0
        self._last_look = 0.0
        self._xids: list[Xid] = []
        self._has_missed_xids = False
        self._is_ready, self._should_stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="gpu-watcher", daemon=True)
        self._thread.start()

    def wait_until_ready(self) -> None:
        """Wait until the watcher has the GPU's identity and first snapshot, and is listening for Xids."""
        self._is_ready.wait()

    def stop(self) -> None:
        """Ask for the last snapshot. `join` waits for it."""
        self._should_stop.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        try:
            errors = self._attempt(self._begin)
            if not (errors or self._child):  # NVML is not available here
                return
            self._is_ready.set()
            while not self._should_stop.wait(_LISTEN_SECONDS):
                if self._child or self._children < _MOST_CHILDREN:
                    self._attempt(self._follow)
            errors = self._attempt(self._finish)
            self._note(is_end_unknown=bool(errors) or self._has_lost_a_field())
        finally:
            self._is_ready.set()
            self._end_child()

    # Steps

    def _begin(self) -> None:
        self._note(identity=self._ask("identity"))
        self._note(before=self._ask("snapshot", self._seconds))
        self._look_for_others()

    def _follow(self) -> None:
        self._listen()
        if slowdown(self.health.before.throttle_reasons) and not self.health.has_slowdown_lifted:
            reasons = self._ask("throttle_reasons")
            self._note(has_slowdown_lifted=reasons is not None and not slowdown(reasons))
        if not self.health.was_shared and self._seconds - self._last_look >= _SHARING_SECONDS:
            self._look_for_others()
        latest = self.health.samples[-1] if self.health.samples else self.health.before
        if self._sample_seconds and self._seconds - latest.seconds >= self._sample_seconds:
            self._note(samples=[*self.health.samples, self._ask("snapshot", self._seconds)])

    def _finish(self) -> None:
        self._listen()
        if not self._has_missed_xids:  # only now can it say that there were none
            self._note(xids=self._xids)
        self._note(after=self._ask("snapshot", self._seconds))
        self._look_for_others()

    def _listen(self) -> None:
        codes, are_all = self._ask("new_xids")
        self._has_missed_xids |= not are_all
        for code in codes:
            if sum(xid.code == code for xid in self._xids) < _MOST_XIDS_PER_CODE:
                self._xids = [*self._xids, Xid(self._seconds, code, HARDWARE_XIDS.get(code, ""))]
                self._note(xids=self._xids)

    def _look_for_others(self) -> None:
        self._last_look = self._seconds
        was_shared = self.health.was_shared or self._ask("was_shared")
        self._note(was_shared=was_shared if self._children == 1 else was_shared or None)  # one may have come and gone

    def _has_lost_a_field(self) -> bool:
        """Whether the last snapshot lacks a field that the first had, and that could fail the GPU."""
        before, after = self.health.before, self.health.after
        return any(getattr(before, name) is not None and getattr(after, name) is None for name in DECIDING_FIELDS)

    # The child

    def _attempt(self, step: Callable[[], None], may_repeat: bool = True) -> list[str]:
        """Take a step, and return NVML's errors. If the child has died, a new one takes the step."""
        try:
            if self._child or self._start_child():
                step()
            errors: list[str] = self._ask("new_errors")
            if not self._ask("is_open"):
                self._end_child()
        except Exception as error:
            self._end_child()
            self.was_killed |= isinstance(error, Killed)
            has_hung = isinstance(error, NoAnswer) and error.timed_out
            if may_repeat and not has_hung:
                return self._attempt(step, may_repeat=False)
            errors = [f"no answer within {QUERY_SECONDS:g} s" if has_hung else f"no answer: {error}"]
        self._note(nvml_errors=list(dict.fromkeys([*self.health.nvml_errors, *errors])))
        return errors

    def _start_child(self) -> bool:
        """Returns whether NVML has found the GPU."""
        self._children += 1
        self._has_missed_xids |= self._is_ready.is_set()
        self._child = Process(has_context=False)
        self._child.request([("start_monitor", (self._uuid,))], QUERY_SECONDS)
        return bool(self._ask("is_open"))

    def _end_child(self) -> None:
        if self._child:
            self._child.end()
        self._child = None

    def _ask(self, question: str, *arguments: object) -> Any:
        assert self._child
        return self._child.request([("ask_monitor", (question, *arguments))], QUERY_SECONDS)

    def _note(self, **known: Any) -> None:
        self.health = replace(self.health, **known)

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)
