# shellcheck shell=bash
# Sourced by the stress checks, whose first argument is the build directory. A failed expectation does not end a check,
# so that one run on a GPU shows all that is wrong.
set -uo pipefail
PATH=$1/bin:$PATH
unset "${!HANGGUARD_@}"
scratch=$(mktemp -d)
report=$scratch/report.jsonl
failures=0
trap 'status=$?; rm -rf "$scratch"; exit $((failures > 0 ? 1 : status))' EXIT

complain() {
    echo "FAILED: $*"
    failures=$((failures + 1))
}

used_mib() {
    nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits | paste -sd ' '
}

# records TEXT...: the latest run's records that hold every text.
records() {
    local found text
    found=$(<"$report")
    for text in "$@"; do
        found=$(grep -F -- "$text" <<<"$found")
    done
    [[ -z $found ]] || echo "$found"
}

# expect_records COUNT TEXT...
expect_records() {
    local count
    count=$(records "${@:2}" | wc -l)
    ((count == $1)) || complain "$count records, not $1, have ${*:2}"
}

# expect_record TEXT...: one at least.
expect_record() {
    [[ $(records "$@") ]] || complain "no record has $*"
}

# expect_run STATUS COMMAND...: also expects that no process is left, and that the GPU's memory is back.
expect_run() {
    local status=0 before after pid
    before=$(used_mib)
    rm -f "$report"
    echo "\$ ${*:2}"
    "${@:2}" --report "$report" 2>&1 || status=$?
    after=$(used_mib)
    echo "status $status; used GPU memory: $before MiB before, $after MiB after"
    ((status == $1)) || complain "the status is not $1"
    [[ $after == "$before" ]] || complain "the GPU's memory is not back"
    [[ $(tail -n 1 "$report") == *'"event":"summary"'*"\"exit_status\":$1,"* ]] || complain "no summary says $1"
    while read -r pid; do
        [[ ! -e /proc/$pid ]] || complain "process $pid is left"
    done < <(grep -oP '"pid":\K[0-9]+' "$report" | sort -u)
}
