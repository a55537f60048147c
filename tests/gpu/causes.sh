#!/usr/bin/env bash
# causes.sh BUILD [CHECK]...: checks that hangs on a real GPU are told as docs/gpu-hangs.md says, also under torchrun.
set -euo pipefail
# shellcheck source=tests/gpu/inspect-support.sh
source "$(dirname "$0")/inspect-support.sh"
run_checks causes.py "$@"
