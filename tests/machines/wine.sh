#!/usr/bin/env bash
# Run Windows' own Python, with the Windows wheels of everything, under Wine.
# Usage: wine.sh ARGUMENTS, as one would give them to python.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
home=$root/.venv/wine

export WINEPREFIX=$home/prefix WINEDEBUG=-all KMP_AFFINITY=disabled
export WINEPATH="Z:$home/python;Z:$home/python/Library/bin" PYTHONPATH=Z:$root
# Linux lets a program use Intel's AMX only if it asks, and a Windows program never does.
export ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16 MKL_ENABLE_INSTRUCTIONS=AVX512
# Python's own runtime libraries, since Wine's lack parts that torch needs.
export WINEDLLOVERRIDES="ucrtbase,msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,vcomp140,concrt140=n,b"

if [ ! "$home/ready" -nt "$root/pyproject.toml" ] || [ ! "$home/ready" -nt "$0" ]; then
    for program in wine micromamba; do
        command -v $program >/dev/null || { echo "this needs $program on the PATH" >&2; exit 1; }
    done
    mkdir -p "$home"
    wine winecfg -v win10
    [ -d "$home/python" ] || micromamba create --yes --quiet --prefix "$home/python" --platform win-64 \
        --channel conda-forge --override-channels python=3.11
    # Unlike pip, uv can read requirements as Windows does. Later builds of the pinned ones are
    # made with a Rust that Wine 8 cannot run.
    "$root/.venv/bin/python" -m pip install --quiet uv
    "$root/.venv/bin/uv" pip install --quiet --system-certs --target "$home/python/Lib/site-packages" \
        --python-platform x86_64-pc-windows-msvc --python-version 3.11 --only-binary :all: \
        --requirements "$root/pyproject.toml" pytest hypothesis nbval lmdb \
        pydantic==2.7.0 safetensors==0.4.3 rpds-py==0.18.0
    touch "$home/ready"
fi

# Wine's Python cannot use a file as its standard input or output, but it can use pipes.
true | wine "$home/python/python.exe" "$@" 2>&1 | cat
