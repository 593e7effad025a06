#!/bin/sh
# Runs a study as a Slurm job array, one shard for each task, and merges the shards when all are done.
#
#   examples/slurm.sh SHARDS OUT MODEL|STUDY.toml [options of sa validate]
#
# OUT must be on a file system that all the nodes share. Set SA if `sa` is not on the PATH, and Slurm's
# own variables, such as SBATCH_PARTITION and SBATCH_TIMELIMIT, for the rest. After a time-out or a lost
# node, run the same command again: each shard goes on from its finished replicates.
set -eu
[ $# -ge 3 ] || { echo "usage: $0 SHARDS OUT MODEL|STUDY.toml [options of sa validate]" >&2; exit 2; }
shards=$1 out=$2
shift 2
case $out in -*) out=./$out ;; esac
mkdir -p "$out"

# The jobs open their own logs, as sbatch would expand a % or drop a \ in OUT.
# Exit code 1 is a failed check, which is a result: the merge must still run.
array=$(sbatch --parsable --job-name=sa-shard --array="1-$shards" --cpus-per-task="${CPUS:-1}" \
    --output=/dev/null /dev/stdin "${SA:-sa}" "$shards" "$out" "$@" <<'JOB'
#!/bin/sh
sa=$1 shards=$2 out=$3
shift 3
exec >"$out/shard-$SLURM_ARRAY_TASK_ID.log" 2>&1
"$sa" validate "$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out" --threads "$SLURM_CPUS_PER_TASK" || [ $? -eq 1 ]
JOB
)

# The merge runs whatever became of the shards, so that its log names any that are missing.
sbatch --job-name=sa-merge --dependency="afterany:${array%%;*}" --output=/dev/null \
    /dev/stdin "${SA:-sa}" "$out" <<'JOB'
#!/bin/sh
exec "$1" merge "$2" --out "$2" >"$2/merge.log" 2>&1
JOB
