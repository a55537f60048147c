#!/usr/bin/env bash
# inspect.sh BUILD: checks the diagnosis, the `gpu` record, `hangguard gpu` and `hangguard doctor` on a real GPU.
set -euo pipefail
PATH=$(realpath "${1:?usage: $0 BUILD_DIRECTORY}")/bin:$PATH
exec timeout --kill-after 5 240 python3 -u "$(dirname "$0")/inspect/checks.py"
