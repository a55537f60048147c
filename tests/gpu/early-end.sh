#!/usr/bin/env bash
# early-end.sh BUILD [CHECK]...: checks that --deadlock end and --stall end hung GPU jobs, and spare healthy ones.
set -euo pipefail
# shellcheck source=tests/gpu/inspect-support.sh
source "$(dirname "$0")/inspect-support.sh"
run_checks early_end.py "$@"
