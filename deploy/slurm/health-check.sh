#!/bin/bash
# Slurm's HealthCheckProgram: tests an idle node. Slurm kills it after 60 s, and leaves the draining to it.

# shellcheck source=../check.sh
. "${0%/*}/../check.sh" || exit

# While this lock is held, a new job waits in prolog.sh.
exec 9>"$STATE/lock"
flock --nonblock 9 || exit 0

# slurmd also runs this whenever it starts, even beside jobs. A drained node keeps its reason and its metrics.
state=$(sinfo --noheader --nodes="$SLURMD_NODENAME" --format=%T)
[[ $state == idle || $state == planned ]] || exit 0
[[ $(busy_gpus) == *GPU-* ]] && exit 0

line=$(check -m "$IDLE_CASES" --time-limit 40s 9>&-)
[[ $? == "$DRAIN" ]] || exit 0

scontrol update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="blackwell-cts: $line"
