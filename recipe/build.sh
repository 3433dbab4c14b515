#!/usr/bin/env bash
set -euo pipefail

# The compiler is installed anew for each build, so its date says nothing.
export CCACHE_COMPILERCHECK=content
read -r -a toolchain <<<"${CMAKE_ARGS:-}"
cmake -S . -B build -G Ninja "${toolchain[@]}" \
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_CXX_COMPILER_LAUNCHER="${CCACHE_DIR:+ccache}" -DCMAKE_PREFIX_PATH="$PREFIX" -DSLIPWAY_DEVELOPER=OFF
cmake --build build --parallel "$CPU_COUNT"
cmake --install build --prefix "$PREFIX"
