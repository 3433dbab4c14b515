# The shells whose completion is tested, under .envs/shells. Bash is the system's.
channels: [conda-forge, nodefaults]
dependencies:
  - fish=4.6.0
  - zsh=5.9
