#!/usr/bin/env bash
# Ten times the rounds use no more memory, descriptors, address space or device memory.
# shellcheck source=tests/gpu/stress-support.sh
source "$(dirname "$0")/stress-support.sh"

# footprint PID: descriptors, and KiB of address space and of resident memory.
footprint() {
    echo "$(find "/proc/$1/fd" -mindepth 1 | wc -l) $(awk '/^Vm(Size|RSS)/ { print $2 }' "/proc/$1/status" | paste -sd ' ')"
}

touch "$report"
hangguard stress --backend cuda --scenario throughput --duration 1m --report "$report" &
run=$!
until [[ $(records '"name":"worker-0"') ]] || ! kill -0 $run; do sleep 0.05; done
mapfile -t pids < <(records '"event":"start"' | grep -oP '"pid":\K[0-9]+')
pids+=("$run")

# The rounds go at an even pace, so time stands for them: 1 s after the worker's start, and 10 s.
sleep 1
declare -A early
for pid in "${pids[@]}"; do early[$pid]=$(footprint "$pid"); done
early_mib=$(used_mib)
sleep 9
for pid in "${pids[@]}"; do
    read -r fds size resident <<<"${early[$pid]}"
    read -r late_fds late_size late_resident <<<"$(footprint "$pid")"
    echo "$(<"/proc/$pid/comm"): descriptors $fds to $late_fds, address space $size to $late_size KiB," \
        "resident $resident to $late_resident KiB"
    ((late_fds <= fds && late_size <= size + 1024 && late_resident <= resident + 1024)) || complain "process $pid grew"
done
echo "used GPU memory: $early_mib to $(used_mib) MiB"
[[ $(used_mib) == "$early_mib" ]] || complain "device memory grew"
kill -TERM $run
wait $run
(($? == 143)) || complain "it did not run until it was told to stop"
