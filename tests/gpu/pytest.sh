#!/usr/bin/env bash
# pytest.sh BUILD: a cuda.core suite with a hung child and a dead recorder, under the plugin and pytest-xdist.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
if ! python3 -c 'import cuda.core, pytest, xdist'; then
    echo "skipped: python3 needs cuda-core, pytest and pytest-xdist"
    exit 77
fi
unset "${!HANGGUARD_@}"
export PYTHONPATH=$1/python${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

used_mib() {
    nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits | paste -sd ' '
}

before=$(used_mib) status=0
python3 -m pytest -p no:cacheprovider -v --hangguard -n 1 --hangguard-outer-guard=6s \
    --hangguard-report="$scratch/report.jsonl" --junitxml="$scratch/junit.xml" "$here/pytest" || status=$?
after=$(used_mib)
echo "status $status; used GPU memory: $before MiB before, $after MiB after"
python3 "$here/pytest/judge.py" "$scratch/junit.xml" "$scratch/report.jsonl"
[[ $status == 1 && $after == "$before" ]]
