"""Autotuned kernels without tuning. The model's times mean nothing, and must not reach Triton's record of the best."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, Literal

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

_DOES_NOT_FIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)  # those that Triton's tuning passes over


def without_tuning(
    run: Callable[..., Any],
    choice: int | Literal["all"],
    discarding_results: Callable[[], AbstractContextManager[object]],
) -> Callable[..., Any]:
    """A replacement for `Autotuner.run`, given the original."""

    def run_chosen(tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
        def run_only(config: Any) -> Any:
            single = copy.copy(tuner)
            single.configs, tuner.best_config = [config], config
            try:
                return run(single, *arguments, **keywords)
            except Exception as error:
                error.add_note(f"The configuration of {tuner.base_fn.__name__} was {config}")
                raise

        configs = _pruned_configs(tuner, arguments, keywords)
        if choice == "all":
            for config in configs[1:]:
                with discarding_results(), suppress(*_DOES_NOT_FIT):
                    run_only(config)
        start = 0 if choice == "all" else choice % len(configs)
        *preferred, last = configs[start:] + configs[:start]
        for config in preferred:
            with suppress(*_DOES_NOT_FIT):
                return run_only(config)
        return run_only(last)

    return run_chosen


def _pruned_configs(tuner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
    if len(tuner.configs) == 1:
        return list(tuner.configs)
    pruner = copy.copy(tuner)
    pruner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    return list(pruner.prune_configs(keywords))
