#!/usr/bin/env bash
# compute-sanitizer finds no error in `pool`, and the default limits grow under it.
# shellcheck source=tests/gpu/stress-support.sh
source "$(dirname "$0")/stress-support.sh"

if ! command -v compute-sanitizer >/dev/null; then
    echo "skipped: compute-sanitizer is not on PATH"
    exit 77
fi
expect_run 0 compute-sanitizer --target-processes all --error-exitcode 9 --log-file "$scratch/sanitizer.log" \
    hangguard stress --backend cuda --scenario pool --workers 4
cat "$scratch/sanitizer.log"
grep -q 'ERROR SUMMARY: 0 errors' "$scratch/sanitizer.log" || complain "the sanitizer did not report 0 errors"
records '"event":"start"' '"name":"worker-' | grep -oP '"name":"[^"]*"|"(timeout|outer_guard)_s":[0-9.]+' | paste - - -
expect_records 4 '"event":"start"' '"name":"worker-' '"timeout_s":120' '"outer_guard_s":150'
