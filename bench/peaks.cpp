#include "peaks.h"

#include <algorithm>
#include <cstring>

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
constexpr std::size_t rounds = 1 << 20;

/// Returns the lanes that it computed. The functions below return their multiply-adds or bytes.
template <typename Vector, typename Step>
HWY_INLINE std::size_t spin(Vector factor, const Step& step) {
  Vector sums[chains];
  SLIPWAY_UNROLL for (Vector& sum : sums) sum = factor;
  for (std::size_t round = 0; round < rounds; ++round) {
    SLIPWAY_UNROLL for (Vector& sum : sums) {
      pin(factor);
      sum = step(sum, factor);
      pin(sum);
    }
  }
  return rounds * chains * lanes;
}

std::size_t spin_f32() {
  return spin(hn::Set(df, 0.001F), [](Floats sum, Floats x) HWY_ATTR { return hn::MulAdd(x, x, sum); });
}

std::size_t spin_int8() {
  return dot_values * spin(hn::Set(di, 0x35533553), [](Ints sum, Ints x) HWY_ATTR { return add_dot(sum, x, x); });
}

/// Bytes in pairs, which is faster than widening them first on some targets and slower on others.
std::size_t spin_byte_pairs() {
  return 4 * spin(hn::Set(di, 0x35533553),
                  [](Ints sum, Ints x) HWY_ATTR { return hn::Add(sum, run_total(add_to_run(hn::Zero(di), x, x))); });
}

std::size_t read_memory(const std::uint8_t* bytes, std::size_t size, std::size_t streams, std::size_t prefetch_bytes) {
  const std::size_t length = size / streams / 256 * 256;
  for (std::size_t offset = 0; offset < length; offset += 256) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      SLIPWAY_UNROLL for (std::size_t line = 0; line < 256; line += 64) {
        const std::uint8_t* address = bytes + stream * length + offset + line;
        if (prefetch_bytes > 0) __builtin_prefetch(address + prefetch_bytes, 0, 2);
        auto loaded = hn::Load(weight_bytes, address);
        pin(loaded);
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
HWY_EXPORT(spin_byte_pairs);
HWY_EXPORT(read_memory);

namespace {

std::size_t f32_work(std::size_t /*task*/) { return HWY_DYNAMIC_DISPATCH(spin_f32)(); }
std::size_t int8_work(std::size_t /*task*/) { return HWY_DYNAMIC_DISPATCH(spin_int8)(); }
std::size_t byte_pairs_work(std::size_t /*task*/) { return HWY_DYNAMIC_DISPATCH(spin_byte_pairs)(); }
auto best_reader() { return HWY_DYNAMIC_POINTER(read_memory); }

template <typename Work>
double rate(ThreadPool& pool, std::size_t tasks, const Work& work) {
  std::atomic<std::size_t> done = 0;
  const Stopwatch watch;
  pool.for_each(tasks, [&](std::size_t task) { done += work(task); });
  return static_cast<double>(done) / watch.seconds();
}

}  // namespace
}  // namespace kernels

PeakMeter::PeakMeter(std::size_t threads) : pool_{threads}, buffer_{std::size_t{1} << 30, Pages::Use::dense} {
  std::memset(buffer_.data(), 1, buffer_.size());
  double best = 0;
  for (int trial = 0; trial < 3; ++trial) {
    for (const std::size_t streams : {1, 2, 4, 8}) {
      for (const std::size_t prefetch_bytes : {0, 1024, 4096}) {
        const double rate = read_rate({streams, prefetch_bytes}, 1);
        if (rate > best) fastest_ = {streams, prefetch_bytes};
        best = std::max(best, rate);
      }
    }
  }
}

Peaks PeakMeter::measure() {
  const std::size_t tasks = 100 * pool_.size();
  const auto rate = [&](const auto& work) { return kernels::rate(pool_, tasks, work); };
  return {rate(kernels::f32_work), std::max(rate(kernels::int8_work), rate(kernels::byte_pairs_work)),
          read_rate(fastest_, 10)};
}

double PeakMeter::read_rate(Reading reading, std::size_t passes) {
  // Not a power of two, which would put all the streams in the same cache sets.
  constexpr std::size_t task_bytes = 1025 * 4096;
  const std::size_t parts = buffer_.size() / task_bytes;
  return kernels::rate(pool_, parts * passes, [&](std::size_t task) {
    return kernels::best_reader()(buffer_.data<std::uint8_t>() + task % parts * task_bytes, task_bytes, reading.streams,
                                  reading.prefetch_bytes);
  });
}

}  // namespace slipway
#endif
