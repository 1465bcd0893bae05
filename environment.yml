# Builds kvsim without Debian's packages; see docs/install.md.
name: kvsim
channels: [conda-forge]
dependencies:
  - binutils
  - ccache
  - cli11
  - cmake
  - cxx-compiler
  - gmock
  - libabseil
  - make
  - ninja
  - nlohmann_json
  - nodejs
  - pip
  - python>=3.11
  - simdjson
  - spdlog
  - tomlplusplus
  - yaml-cpp
  - zlib
  - zstd
