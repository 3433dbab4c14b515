# One Highway target for each kind of CPU that the kernels treat differently; the rest would only lengthen the build.
# x86-64 gets SSE2, AVX2, AVX3 and AVX3_DL (VNNI). The tiles need a vector size known at compile time, which rules out SVE.
set(disabled HWY_SSSE3 HWY_SSE4 HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV)
list(JOIN disabled "|" disabled)
target_compile_definitions(slipway_kernels PUBLIC "HWY_DISABLED_TARGETS=(${disabled})")

# Highway includes each kernel source once for every target.
set_target_properties(slipway_kernels PROPERTIES UNITY_BUILD OFF)
