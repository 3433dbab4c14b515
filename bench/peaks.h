#pragma once

#include "base/thread_pool.h"

namespace slipway {

/// What the pool's threads reach together, each the best of several trials.
struct Peaks {
  double f32_multiply_adds_per_s = 0;  ///< On registers alone.
  double int8_multiply_adds_per_s = 0;
  double memory_bytes_per_s = 0;  ///< Reading a buffer far larger than any cache.
};

Peaks measure_peaks(ThreadPool& pool);

}  // namespace slipway
