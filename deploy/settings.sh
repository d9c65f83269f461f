# shellcheck shell=bash disable=SC2034
# Your site's settings for the scripts in slurm/ and node-problem-detector/. See docs/deploy.md.

# Slurm sets no PATH. This one must lead to blackwell-cts, nvidia-smi and Slurm's commands.
export PATH=/opt/blackwell-cts/bin:/usr/local/bin:/usr/bin:/bin
export BLACKWELL_CTS_CACHE=/var/cache/blackwell-cts # which `blackwell-cts precompile` fills
# export SLURM_CONF=...                             # if it is not where Slurm's commands look by default

OPTIONS=(--require sm_100a)                          # are added to every run, and override the script's own
METRICS=/var/lib/node_exporter/blackwell-cts.prom    # is in node_exporter's --collector.textfile.directory
STATE=/var/lib/blackwell-cts                         # keeps the report of each run that found a fault
