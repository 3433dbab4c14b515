# Formatters, linters and type checks. `./dev lint` installs them under .envs/lint.
channels: [conda-forge, nodefaults]
dependencies:
  - biome=2.4.10
  - clang=22.1.0  # for the built-in headers that clang-tidy needs
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - mypy=1.20.0
  - python=3.12
  - ruff=0.15.9
  - shellcheck=0.11.0
