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

# A line for each task. Open MPI confuses the nodes unless they are in Slurm's own order, which also
# puts first the one that runs this script.
hosts=$(srun --label printenv SLURMD_NODENAME | sort --numeric-sort | awk '{print $2}')

exec sigfleet "$@" -n "$(wc -l <<< "$hosts")" --hostfile <(echo "$hosts")
