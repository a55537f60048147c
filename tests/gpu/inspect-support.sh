# shellcheck shell=bash
# run_checks FILE BUILD [CHECK]...: runs a file of checks from inspect/ that need PyTorch.
run_checks() {
    local build
    build=$(realpath "${2:?usage: $0 BUILD_DIRECTORY [CHECK]...}")
    if ! python3 -c 'import torch, pytest, cuda.core'; then
        echo "skipped: python3 needs torch, pytest and cuda-core"
        exit 77
    fi
    unset "${!HANGGUARD_@}"
    export PATH=$build/bin:$PATH PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1
    exec python3 -u "$(dirname "$0")/inspect/$1" "${@:3}"
}
