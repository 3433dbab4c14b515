#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "base/descriptor.h"

namespace slipway {

/// An open regular file with positional I/O. Every failure throws an Error that names the path.
class File {
 public:
  enum class Mode {
    read,
    create,  ///< For writing; must not exist yet.
    update,  ///< For reading and writing; created if missing.
  };

  File(std::filesystem::path path, Mode mode);

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_.get(); }
  std::uint64_t size() const;

  /// Fills all of `out` or throws. Safe to call from many threads.
  void read_at(std::uint64_t offset, std::span<std::byte> out) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);
  void truncate(std::uint64_t size);

  /// Asks the system to begin writing this range to disk without waiting, which leaves less for sync().
  void start_write_back(std::uint64_t offset, std::uint64_t size);
  void sync();

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

/// Makes the folder's entries durable.
void sync_folder(const std::filesystem::path& folder);

}  // namespace slipway
