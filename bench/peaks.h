#pragma once

#include "base/pages.h"
#include "base/thread_pool.h"

namespace slipway {

/// What the pool's threads reach together.
struct Peaks {
  double f32_multiply_adds_per_s = 0;  ///< On registers alone.
  double int8_multiply_adds_per_s = 0;
  double memory_bytes_per_s = 0;  ///< Reading a buffer far larger than any cache.
};

/// Each rate is sustained for a fraction of a second, like the work that it is compared with: a shorter burst would
/// catch a clock speed that nothing can keep.
class PeakMeter {
 public:
  explicit PeakMeter(std::size_t threads);

  Peaks measure();

 private:
  struct Reading {
    std::size_t streams = 1;
    std::size_t prefetch_bytes = 0;
  };

  double read_rate(Reading reading, std::size_t passes);

  ThreadPool pool_;
  Pages buffer_;
  Reading fastest_;  ///< The way of reading memory that suits this processor.
};

}  // namespace slipway
