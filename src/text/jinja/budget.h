#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/error.h"

namespace slipway::jinja {

/// A template comes with a model and is not trusted. Real ones stay far below these limits.
inline constexpr std::size_t max_steps = 50'000'000;
inline constexpr std::size_t max_memory_bytes = std::size_t{512} << 20;
inline constexpr std::size_t max_text_bytes = std::size_t{64} << 20;
inline constexpr std::size_t max_depth = 500;

/// While it lives, this thread's templates are held to max_steps and max_memory_bytes. One that is made while
/// another lives shares what is left of that one.
class Budget {
 public:
  Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

 private:
  bool outermost_;
};

/// A step is about the work of evaluating one expression.
void spend(std::size_t steps = 1);
void spend_on_bytes(std::size_t bytes);
void take_memory(std::size_t bytes);
void return_memory(std::size_t bytes) noexcept;

/// The allocator of everything whose size a template decides.
template <typename T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <typename Other>
  Metered(const Metered<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    take_memory(count * sizeof(T));
    return std::allocator<T>{}.allocate(count);
  }
  void deallocate(T* memory, std::size_t count) {
    return_memory(count * sizeof(T));
    std::allocator<T>{}.deallocate(memory, count);
  }
  bool operator==(const Metered&) const = default;
};

template <typename T>
using Vector = std::vector<T, Metered<T>>;

/// Counts one level of recursion while it lives.
class Nesting {
 public:
  /// Throws if `depth` has reached `limit`.
  Nesting(std::size_t& depth, std::size_t limit);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  std::size_t& depth_;
};

[[noreturn]] void fail_with(fmt::string_view message, fmt::format_args arguments);

/// Throws bad_input. Whoever knows the line adds it.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  fail_with(message, fmt::make_format_args(args...));
}

}  // namespace slipway::jinja
