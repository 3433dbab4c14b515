# What the program needs to build and run. `./dev` installs it under .envs/cpp.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14.3.0
  - sysroot_linux-64=2.28
  - cmake=4.2.3
  - ninja=1.13.2
  - ccache=4.12.3
  - aws-sdk-cpp=1.11.747
  - cli11=2.6.2
  - cpp-httplib=0.43.2
  - eigen=5.0.1
  - fmt=12.1.0
  - gtest=1.17.0
  - libcurl=8.20.0
  - libhwy=1.3.0
  - libiconv=1.18
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - libsqlite=3.54.1
  - libutf8proc=2.11.3
  - minizip=4.0.10
  - nlohmann_json=3.12.0
  - onnxruntime-cpp=1.24.2=*cpu
  - openssl=3.6.2
  - pcre2=10.47
  - prometheus-cpp=1.3.0
  - yaml-cpp=0.8.0
