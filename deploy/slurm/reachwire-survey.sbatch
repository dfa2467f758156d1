#!/bin/sh
#SBATCH --job-name=reachwire-survey
#SBATCH --ntasks-per-node=1
#SBATCH --time=5
#SBATCH --output=reachwire-%j.txt
#
# Judges some nodes, and keeps their snapshots and the report as reachwire-JOBID.*
#
#   sbatch --nodelist='gpu[001-512]' reachwire-survey.sbatch [MATRIX FLAG]...
#
# Slurm runs a copy of this file, so reachwire-collect must be on the PATH.
name=reachwire-$SLURM_JOB_ID
reachwire-collect >"$name.jsonl"
exec "${REACHWIRE:-reachwire}" matrix "$name.jsonl" --expect "$SLURM_JOB_NODELIST" --html "$name.html" "$@"
