#!/bin/bash
# A custom plugin for a node-problem-detector that runs on the host: tests the GPUs that no process is using.
# Start it with --config.custom-plugin-monitor=/opt/blackwell-cts/deploy/node-problem-detector/monitor.json

# shellcheck source=../check.sh
. "${0%/*}/../check.sh" || exit 2

# A fault may not show every time, so a later pass must not clear the condition. Delete this file after the repair.
if [[ -e $STATE/fault ]]; then
    cat "$STATE/fault"
    exit "$DRAIN"
fi

if ! all=$(query --query-gpu=uuid) || ! busy=$(busy_gpus); then
    echo "nvidia-smi failed, so it is not known which GPUs are idle"
    exit "$UNDECIDED"
fi
idle=$(grep --invert-match --line-regexp --fixed-strings "$busy" <<<"$all" | paste --serial --delimiters=,)
if [[ ! $idle ]]; then
    echo "no GPU is idle, so none was tested"
    exit 0
fi

line=$(CUDA_VISIBLE_DEVICES=$idle check -m "$IDLE_CASES" --time-limit 40s)
status=$?
[[ $status == "$DRAIN" ]] && echo "$line" >"$STATE/fault"
echo "$line"
exit $status
