#!/bin/bash
#SBATCH --job-name=sigfleet
#SBATCH --ntasks=7
# The job outlives a node that fails, and sigfleet goes on without it.
#SBATCH --no-kill
#
# Runs `sigfleet verify` or `sigfleet experiment` with a rank for each task of the allocation.
# Submit it with sigfleet's environment active:
#
#   sbatch --nodes=4 --ntasks=32 deploy/slurm.sbatch verify readings.jsonl --keys keys.jsonl \
#       -o verdicts.jsonl --report report.json
set -euo pipefail

# A line for each task, those of this node first: it holds the master.
hosts=$(srun printenv SLURMD_NODENAME)
hostfile=$(grep --fixed-strings --line-regexp "$SLURMD_NODENAME" <<< "$hosts"
    grep --fixed-strings --line-regexp --invert-match "$SLURMD_NODENAME" <<< "$hosts" || true)

exec sigfleet "$@" -n "$(wc -l <<< "$hosts")" --hostfile <(echo "$hostfile")
