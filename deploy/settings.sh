# shellcheck shell=bash disable=SC2034
# Your site's settings for the scripts in slurm/ and node-problem-detector/. See docs/deploy.md.

# Slurm sets no PATH. This one must lead to blackwell-cts, nvidia-smi and Slurm's commands.
export PATH=/opt/blackwell-cts/bin:/usr/local/bin:/usr/bin:/bin
# Set this too if slurm.conf is not where Slurm's commands look by default.
# export SLURM_CONF=

# `blackwell-cts precompile` fills this folder.
export BLACKWELL_CTS_CACHE=/var/cache/blackwell-cts

# These options are added to every run, and override a script's own.
OPTIONS=(--require sm_100a)

# This file must be in node_exporter's --collector.textfile.directory.
METRICS=/var/lib/node_exporter/blackwell-cts.prom

# This folder keeps the report of each run that found a fault.
STATE=/var/lib/blackwell-cts
