#!/bin/bash
#SBATCH --job-name=sigfleet
#SBATCH --ntasks=7
# The job outlives a node that fails, and sigfleet goes on without it.
#SBATCH --no-kill
#
# Runs `sigfleet verify` with one worker on each node, which uses all the cores that it is granted; or
# `sigfleet experiment` with a rank for each task. Submit it with sigfleet's environment active, from a
# folder on the shared file system, so that workers read and write for themselves:
#
#   sbatch --nodes=7 --ntasks=140 deploy/slurm.sbatch verify readings.jsonl --keys keys.jsonl \
#       -o verdicts/ --report report.json
set -euo pipefail

# A line for each task. Open MPI confuses the nodes unless they are in Slurm's own order, which also
# puts first the one that runs this script.
hosts=$(srun --label printenv SLURMD_NODENAME | sort --numeric-sort | awk '{print $2}')

ranks=(-n "$(wc -l <<< "$hosts")")
if [ "${1:-}" = verify ]; then
    ranks=(--per-host)
fi

exec sigfleet "$@" "${ranks[@]}" --hostfile <(echo "$hosts")
