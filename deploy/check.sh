# shellcheck shell=bash
# What the scripts in slurm/ and node-problem-detector/ share.

# shellcheck source=settings.sh
. "${BASH_SOURCE[0]%/*}/settings.sh"
mkdir -p "$STATE" "${METRICS%/*}"

# shellcheck disable=SC2034
IDLE_CASES="screen or smoke"
DRAIN=1 UNDECIDED=2 # as node-problem-detector reads an exit code

# Runs the suite with these options, prints one line, and returns 0 for a pass, or one of the two above.
# The suite says when to drain. Its exit code cannot: a bug in a driver also gives 1, and on every node at once.
check() {
    local report status line
    report=$(mktemp -d -t "report-$(date -u +%Y%m%dT%H%M%S)-XXXX") || return $UNDECIDED
    # A process that is stuck in the driver could hold a pipe open, so the output goes to files.
    blackwell-cts --format line --metrics "$METRICS" --report "$report" "$@" "${OPTIONS[@]}" \
        >"$report/stdout" 2>"$report/stderr"
    status=$?
    line=$(<"$report/stdout")
    if [[ ! $line ]]; then
        line="no verdict, and exit code $status: see syslog"
        logger --tag blackwell-cts --file "$report/stderr"
    fi
    echo "$line"
    logger --tag blackwell-cts -- "$line"
    if [[ $line == "FAIL: drain;"* ]]; then
        mv "$report" "$STATE"
        return $DRAIN
    fi
    rm -r "$report"
    [[ $line == PASS:* ]] || return $UNDECIDED
}

query() { timeout --kill-after=1 5 nvidia-smi --format=csv,noheader "$@"; }

# Prints the UUID of each GPU on which a process computes. --id=0,1 looks only at those.
# shellcheck disable=SC2120
busy_gpus() { query --query-compute-apps=gpu_uuid "$@"; }
