# The conda package. docs/install.md says how to build it from the checkout or from a git URL.
context:
  git_url: ${{ env.get("SLIPWAY_GIT_URL", default="") }}

package:
  name: slipway
  version: 0.1.0

source:
  - if: git_url == ""
    then:
      path: ..
    else:
      git: ${{ git_url }}
      # No default: rattler-build would build whatever HEAD was when it first fetched that URL.
      rev: ${{ env.get("SLIPWAY_GIT_REV") }}

build:
  number: 0
  script:
    file: build.sh
    env:
      CCACHE_DIR: ${{ env.get("CCACHE_DIR", default="") }}

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - ccache
    - cmake >=3.28
    - ninja
  # The versions of environment.yml, which are the tested ones. Each library adds itself to what the package needs.
  host:
    - aws-sdk-cpp 1.11.747.*
    - cli11 2.6.2.*
    - cpp-httplib 0.43.2.*
    - eigen 5.0.1.*
    - fmt 12.1.0.*
    - libcurl 8.20.0.*
    - libhwy 1.3.0.*
    - libiconv 1.18.*
    - libonnx 1.22.0.*
    - libprotobuf 7.35.1.*
    - libsqlite 3.54.1.*
    - libutf8proc 2.11.3.*
    - minizip 4.0.10.*
    - nlohmann_json 3.12.0.*
    - onnxruntime-cpp 1.24.2.* *cpu
    - openssl 3.6.2.*
    - pcre2 10.47.*
    - prometheus-cpp 1.3.0.*
    - yaml-cpp 0.8.0.*

tests:
  - script:
      - slipway --version
      - slipway convert --help
  - package_contents:
      bin: [slipway]
      files:
        - share/bash-completion/completions/slipway
        - share/fish/vendor_completions.d/slipway.fish
        - share/zsh/site-functions/_slipway

about:
  summary: Takes a language model from a checkpoint to a proven, served release
  license: Apache-2.0
  license_file: LICENSE
