#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace slipway {

/// Read-only bytes with random access.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// What error messages call it: a path or an address.
  virtual std::string name() const = 0;
  virtual std::uint64_t size() const = 0;

  /// Fills all of `out` or throws. Safe to call from many threads.
  virtual void read_at(std::uint64_t offset, std::span<std::byte> out) const = 0;
};

using SharedBytes = std::shared_ptr<const ByteSource>;

SharedBytes open_file(const std::filesystem::path& path);
SharedBytes bytes_in_memory(std::string name, std::string content);

/// The whole content. Throws bad_input beyond `max_bytes`, which is far above any real config or tokenizer.
std::string read_all(const ByteSource& source, std::uint64_t max_bytes = 512'000'000);

}  // namespace slipway
