"""A GPU's health in words, for the terminal."""

from collections import Counter

from blackwell_cts.health import Health, Snapshot
from blackwell_cts.report.wording import counted, listed


def during_run(health: Health) -> list[str]:
    return [str(health.identity), _changes(health), _states(health.after), *_remarks(health)]


def unusual(health: Health) -> list[str]:
    """The lines on corrected errors, Xids, throttling and sharing. There are none if the run was uneventful."""
    is_quiet = health.xids == [] and health.increase("ecc_corrected") == 0 and health.throttle_reasons == []
    return [*([] if is_quiet else [_changes(health)]), *_remarks(health)]


def _changes(health: Health) -> str:
    xids = Counter(xid.code for xid in health.xids or ())
    seen = listed(f"{code} ({counted(count, 'time')})" for code, count in xids.items())
    uncorrected, corrected = (_figure(health.increase(f"ecc_{kind}")) for kind in ("uncorrected", "corrected"))
    return (
        f"new ECC errors: {uncorrected} uncorrected, {corrected} corrected; "
        f"Xids: {'unknown' if health.xids is None else seen or 'none'}; {_throttling(health.throttle_reasons)}"
    )


def at_present(health: Health) -> list[str]:
    now = health.before
    errors = [
        f"ECC errors: {_figure(now.ecc_uncorrected)} uncorrected, {_figure(now.ecc_corrected)} corrected",
        f"remapped rows: {_figure(now.rows_remapped_uncorrected)} uncorrected, "
        f"{_figure(now.rows_remapped_corrected)} corrected",
    ]
    readings = [
        f"temperature {_figure(now.temperature_c, ' C')}",
        f"SM clock {_figure(now.sm_clock_mhz, ' MHz')}",
        f"power {_figure(now.power_w, ' W')}, limit {_figure(now.power_limit_w, ' W')}",
        _throttling(now.throttle_reasons),
    ]
    return [str(health.identity), "; ".join(errors), _states(now), "; ".join(readings), *_remarks(health)]


def _figure(value: float | None, unit: str = "") -> str:
    return "unknown" if value is None else f"{value:,.0f}{unit}"


def _throttling(reasons: list[str] | None) -> str:
    return f"throttling: {'unknown' if reasons is None else ', '.join(reasons) or 'none seen'}"


def _states(now: Snapshot) -> str:
    remaps = {"failed": now.remap_failed, "pending": now.remap_pending}
    repairs = {
        "impossible": now.memory_unrepairable,
        "channel pending": now.channel_repair_pending,
        "TPC pending": now.tpc_repair_pending,
    }
    sram = {None: "unknown", False: "within the threshold", True: "over the threshold"}[now.sram_threshold_exceeded]
    return (
        f"recovery action: {now.recovery_action or 'unknown'}; row remap: {_flags(remaps)}; "
        f"repair: {_flags(repairs)}; SRAM errors: {sram}"
    )


def _flags(flags: dict[str, bool | None]) -> str:
    raised = ", ".join(name for name, is_raised in flags.items() if is_raised)
    return raised or ("none pending" if False in flags.values() else "unknown")


def _remarks(health: Health) -> list[str]:
    remarks = {
        f"NVML's errors: {'; '.join(health.nvml_errors)}": health.nvml_errors,
        "its state at the end could not be read": health.is_end_unknown,
        "shared: another process used this GPU, which lowers its rates": health.was_shared,
    }
    return [remark for remark, applies in remarks.items() if applies]
