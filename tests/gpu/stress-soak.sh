#!/usr/bin/env bash
# 100 faults in a row, each followed by a clean trial.
# shellcheck source=tests/gpu/stress-support.sh
source "$(dirname "$0")/stress-support.sh"

expect_run 0 hangguard stress --backend cuda --soak --rounds 100 --workers 1
expect_records 200 '"event":"scenario"' '"expected":true'
expect_records 100 '"event":"scenario"' '"fault":null' '"result":"passed"'
expect_records 0 '"verdict":"held"'
