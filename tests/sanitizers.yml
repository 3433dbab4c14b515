# The compiler and runtimes for the sanitized unit tests and the fuzzers. `./dev` installs them under .envs/sanitizers.
channels: [conda-forge, nodefaults]
dependencies:
  - clang=22.1.0
  - compiler-rt=22.1.0
  - lld=22.1.0
  - llvm-tools=22.1.0  # for llvm-symbolizer
