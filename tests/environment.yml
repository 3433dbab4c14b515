# The Python oracles of the end-to-end tests and benchmarks. `./dev test` installs them under .envs/oracles.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - accelerate=1.13.0
  - gguf=0.17.1
  - huggingface_hub=1.32.0
  - jinja2=3.1.6
  - loguru=0.7.3
  - onnx=1.21.0
  - openai=2.29.0
  - openapi-spec-validator=0.8.4
  - pandas=3.0.6
  - pip
  - prometheus_client=0.26.0
  - protobuf=6.33.5
  - pytest=9.1.1
  - pytorch-cpu=2.10.0
  - pyyaml=6.0.3
  - scipy=1.18.1
  - sentencepiece=0.2.1
  - tiktoken=0.12.0
  - transformers=5.17.0
