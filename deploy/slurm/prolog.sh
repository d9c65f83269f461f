#!/bin/bash
# Slurm's Prolog: tests the GPUs that a job was given. Any exit code but 0 drains the node and requeues the job.

# shellcheck source=../check.sh
. "${0%/*}/../check.sh" || exit 0

export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-$SLURM_JOB_GPUS}
export CUDA_DEVICE_ORDER=PCI_BUS_ID # as Slurm and nvidia-smi number them
[[ $CUDA_VISIBLE_DEVICES ]] || exit 0

# A health check that began while the node was idle ends first. The prologs of several jobs run side by side.
exec 9>"$STATE/lock"
flock --shared --wait 50 9

# With shards or MPS, another job may be using the same GPU.
[[ $(busy_gpus --id="$CUDA_VISIBLE_DEVICES") == *GPU-* ]] && exit 0

line=$(check -m smoke --time-limit 30s 9>&-)
[[ $? == "$DRAIN" ]] || exit 0

# Slurm's own reason would be only "Prolog error".
scontrol update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="blackwell-cts: $line"
exit 1
