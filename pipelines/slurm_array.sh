#!/usr/bin/env bash
# One SLURM array task per participant, then the group level.
#   pipelines/slurm_array.sh BIDS_DIR OUT_DIR [options of gng-neuro run]
# Run it where gng-neuro is on the PATH. SBATCH_PARTITION and SBATCH_ACCOUNT choose the partition and account.
set -euo pipefail

if [[ ${1:-} == --array-task ]]; then
  # The labels come as one argument, so that a participant added meanwhile cannot shift the numbering.
  read -ra labels <<<"$2"
  exec gng-neuro run "$3" "$4" participant "${@:5}" --n-jobs 1 --participant-label "${labels[SLURM_ARRAY_TASK_ID]}"
elif [[ ${1:-} == --group ]]; then
  exec gng-neuro run "$2" "$3" group "${@:4}" --n-jobs "${SLURM_CPUS_PER_TASK:-1}"
elif [[ $# -lt 2 ]]; then
  echo "Usage: $0 BIDS_DIR OUT_DIR [options of gng-neuro run]" >&2
  exit 2
fi

labels=()
for folder in "$1"/sub-*/; do
  [[ -d $folder ]] || { echo "$1 has no sub-* folders. Give the root of a BIDS study." >&2; exit 2; }
  labels+=("$(basename "$folder")")
done

array=$(sbatch --parsable --job-name=gng-participant --array="0-$((${#labels[@]} - 1))" \
  --cpus-per-task=1 --mem=8G --time=01:00:00 "$0" --array-task "${labels[*]}" "$@")
# afterany: the group level redoes whatever a killed task left undone, and lists those who still fail.
sbatch --job-name=gng-group --dependency="afterany:${array%%;*}" \
  --cpus-per-task=8 --mem=16G --time=04:00:00 "$0" --group "$@"
