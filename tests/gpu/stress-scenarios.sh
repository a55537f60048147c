#!/usr/bin/env bash
# Every scenario passes on the real driver. Only `peer` may be skipped.
# shellcheck source=tests/gpu/stress-support.sh
source "$(dirname "$0")/stress-support.sh"

expect_run 0 hangguard stress --scenario all
expect_records 15 '"event":"scenario"' '"backend":"cuda"'
expect_records "$(records '"name":"peer"' '"result":"skipped"' | wc -l)" '"result":"skipped"'
expect_records 1 '"name":"leaks"' '"reason":null'

expect_run 0 hangguard stress --backend cuda --scenario pool --workers 4

# The kernel's loop and its tail, where one buffer takes many blocks and many passes.
expect_run 0 hangguard stress --backend cuda --workers 1 --rounds 2 --batch 2 --size $((96 * 1024 * 1024 + 13))
