#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/push_file.h"

namespace slipway {

/// The JSON lines of a commit. Small files are encoded as they are sent, so any number of them takes little memory.
class HubCommitBody {
 public:
  /// With a `parent`, the Hub refuses the commit if the branch is no longer there.
  HubCommitBody(const std::string& summary, const std::string& description, const std::string& parent);

  /// Paths are within the repository.
  void add_inline_file(const std::string& path, const PushFile& file);
  void add_large_file(const std::string& path, const PushFile& file);
  void add_deletion(const std::string& path);

  std::uint64_t size() const { return size_; }
  void read_at(std::uint64_t offset, std::span<std::byte> out) const;

 private:
  struct Piece {
    std::uint64_t end;
    std::string text;
    std::optional<PushFile> file;  ///< In base64, in place of the text.
  };

  void add_text(std::string text);

  std::vector<Piece> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace slipway
