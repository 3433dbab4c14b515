#include "peaks.h"

#include <algorithm>
#include <cstring>

#include "base/pages.h"
#include "base/progress.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peaks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// Enough independent sums to hide any instruction's latency.
constexpr std::size_t chains = 12;
constexpr std::size_t rounds = 1 << 22;

/// Makes the compiler forget what it knows of a vector, so that it can neither drop nor hoist the work on it.
template <typename Vector>
HWY_INLINE void obscure(Vector& vector) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(vector.raw));
#else
  asm volatile("" : "+w"(vector.raw));
#endif
}

/// Each of these returns the amount of work that it did.
std::size_t spin_f32() {
  Floats sums[chains];
  Floats factor = hn::Set(df, 0.001F);
  SLIPWAY_UNROLL for (Floats& sum : sums) sum = hn::Zero(df);
  for (std::size_t round = 0; round < rounds; ++round) {
    SLIPWAY_UNROLL for (Floats& sum : sums) {
      obscure(factor);
      sum = hn::MulAdd(factor, factor, sum);
      obscure(sum);
    }
  }
  return rounds * chains * lanes;
}

std::size_t spin_int8() {
  HWY_ALIGN std::uint8_t codes[4 * lanes];
  std::memset(codes, 0x55, sizeof codes);
  WeightQuads weights = load_quads(codes);
  InputQuad quad;
  std::memset(&quad, 0x33, sizeof quad);
  InputQuads input = spread(quad);
  Ints sums[chains];
  SLIPWAY_UNROLL for (Ints& sum : sums) sum = hn::Zero(di);
  for (std::size_t round = 0; round < rounds; ++round) {
    SLIPWAY_UNROLL for (Ints& sum : sums) {
      SLIPWAY_UNROLL for (auto& part : input.parts) obscure(part);
      sum = add_dot(sum, weights, input);
      obscure(sum);
    }
  }
  return rounds * chains * lanes * 4;
}

std::size_t read_memory(const std::uint8_t* bytes, std::size_t size, std::size_t streams, std::size_t prefetch_bytes) {
  const std::size_t length = size / streams / 256 * 256;
  for (std::size_t offset = 0; offset < length; offset += 256) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      SLIPWAY_UNROLL for (std::size_t line = 0; line < 256; line += 64) {
        const std::uint8_t* address = bytes + stream * length + offset + line;
        if (prefetch_bytes > 0) __builtin_prefetch(address + prefetch_bytes, 0, 2);
        auto loaded = hn::Load(weight_bytes, address);
        obscure(loaded);
      }
    }
  }
  return length * streams;
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway {
namespace kernels {

HWY_EXPORT(spin_f32);
HWY_EXPORT(spin_int8);
HWY_EXPORT(read_memory);

namespace {

template <typename Work>
double best_rate(ThreadPool& pool, int trials, const Work& work) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::atomic<std::size_t> done = 0;
    const Stopwatch watch;
    pool.for_each(pool.size(), [&](std::size_t thread) { done += work(thread); });
    best = std::max(best, static_cast<double>(done) / watch.seconds());
  }
  return best;
}

Peaks measure(ThreadPool& pool) {
  Peaks peaks{best_rate(pool, 20, [](std::size_t /*thread*/) { return HWY_DYNAMIC_DISPATCH(spin_f32)(); }),
              best_rate(pool, 20, [](std::size_t /*thread*/) { return HWY_DYNAMIC_DISPATCH(spin_int8)(); })};
  const Pages buffer{std::size_t{1} << 30, Pages::Use::dense};
  std::memset(buffer.data(), 1, buffer.size());
  const std::size_t share = buffer.size() / pool.size() / 4096 * 4096;
  // Which way of reading is fastest differs between processors.
  for (const std::size_t streams : {1, 2, 4, 8}) {
    for (const std::size_t prefetch_bytes : {0, 1024, 4096}) {
      const double rate = best_rate(pool, 3, [&](std::size_t thread) {
        return HWY_DYNAMIC_DISPATCH(read_memory)(buffer.data<std::uint8_t>() + thread * share, share, streams, prefetch_bytes);
      });
      peaks.memory_bytes_per_s = std::max(peaks.memory_bytes_per_s, rate);
    }
  }
  return peaks;
}

}  // namespace
}  // namespace kernels

Peaks measure_peaks(ThreadPool& pool) { return kernels::measure(pool); }

}  // namespace slipway
#endif
