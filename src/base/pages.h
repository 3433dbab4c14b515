#pragma once

#include <cstddef>
#include <cstdint>

namespace slipway {

/// Page-aligned memory straight from the system. It starts as zeros and becomes resident only where it is written.
class Pages {
 public:
  enum class Use {
    sparse,
    dense,  ///< All of it will be written, so huge pages cost nothing and save address translations.
  };

  Pages() = default;
  Pages(std::size_t bytes, Use use);
  Pages(Pages&& other) noexcept;
  Pages& operator=(Pages&& other) noexcept;
  ~Pages();

  template <typename T = std::byte>
  T* data() const {
    return static_cast<T*>(start_);
  }
  std::size_t size() const { return size_; }

  /// Makes room for at least `bytes`. The content is lost if it has to grow.
  void reserve(std::size_t bytes);

 private:
  void* mapping_ = nullptr;
  std::size_t mapped_ = 0;
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

/// The machine's memory, or the container's limit if that is lower.
std::uint64_t memory_limit_bytes();

}  // namespace slipway
