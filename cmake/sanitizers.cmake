# The toolchain of the presets `sanitize` and `fuzz`: clang with ASan and UBSan, over the same C++ library and system
# headers that GCC builds the program with.
set(CMAKE_CXX_COMPILER $ENV{SLIPWAY_PREFIX}/../sanitizers/bin/clang++-22)
set(triple x86_64-conda-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
string(JOIN " " CMAKE_CXX_FLAGS_INIT
  --no-default-config --target=${triple} --gcc-toolchain=$ENV{SLIPWAY_PREFIX}
  --sysroot=$ENV{SLIPWAY_PREFIX}/${triple}/sysroot
  -fsanitize=address,undefined -fno-sanitize-recover=all -gline-tables-only
  # Checks each index of a span, string or vector.
  -D_GLIBCXX_ASSERTIONS
  # Without it Abseil's tables would have another layout than in the prebuilt protobuf.
  -DNDEBUG_SANITIZER)
