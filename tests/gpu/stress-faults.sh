#!/usr/bin/env bash
# Each fault ends with its status and its evidence, leaves no process, and gives the memory back.
# shellcheck source=tests/gpu/stress-support.sh
source "$(dirname "$0")/stress-support.sh"

# expect_fault NAME STATUS WORKERS [OPTION]...
expect_fault() {
    expect_run "$2" hangguard stress --backend cuda --fault "$1" --workers "$3" --timeout 2.5 --grace 0.5 "${@:4}"
    expect_records 0 '"verdict":"held"'
}

expect_fault hang 124 4
expect_record '"event":"hang"' '"layer":"child"'
expect_record '"event":"gpu"' '"verdict":"released"'

expect_fault deaf 124 4
expect_records 1 '"outcome":"timed_out"' '"signal":"SIGKILL"'

expect_fault stop 124 2
expect_record '"event":"hang"' '"kind":"stopped"'

expect_fault slow-start 124 4
expect_record '"event":"hang"' '"layer":"child"'

expect_fault dead-recorder 124 2
expect_record '"event":"hang"' '"kind":"gpu_wait"'

expect_fault stuck-teardown 124 4 --outer-guard 1
expect_record '"event":"hang"' '"layer":"outer"'

expect_fault crash 1 4
expect_records 1 '"signal":"SIGSEGV"'
expect_records 0 '"event":"hang"'

expect_fault dead-exporter 1 2
expect_records 0 '"event":"hang"'
expect_record '"event":"gpu"' '"verdict":"released"'

expect_fault orphan 123 2
expect_records 1 '"outcome":"leaked"'
expect_record '"event":"gpu"' '"verdict":"released"'

# The kernel must name the same byte as the CPU does, both in its loop and in its tail.
for size in 15 5000001; do
    hangguard stress --backend host --fault corrupt --workers 1 --rounds 2 --size $size --seed 7 2>&1 |
        grep -m 1 -o 'wrong data in .*' >"$scratch/on-host"
    expect_fault corrupt 1 1 --rounds 2 --size $size --seed 7
    [[ -s $scratch/on-host ]] || complain "the host backend found no wrong byte"
    expect_records 1 '"event":"scenario"' "$(<"$scratch/on-host")"
done
