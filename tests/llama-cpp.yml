# llama.cpp as a test oracle, under .envs/llama-cpp. It stands alone because it and PyTorch need different MKL versions.
channels: [conda-forge, nodefaults]
dependencies:
  - llama.cpp=9222=cpu*
