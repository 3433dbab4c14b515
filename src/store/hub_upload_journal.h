#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/hub.h"
#include "store/hub_settings.h"

namespace slipway {

/// Where the LFS store takes one file, and how far that has come.
struct HubUploadSession {
  std::vector<std::string> part_urls;
  std::uint64_t part_bytes = 0;
  std::string completion_url;      ///< Empty if the file is sent whole, as its only part.
  std::vector<std::string> etags;  ///< One for each part, empty until it has arrived.
};

/// Keeps a multipart upload for the next run, since the Hub starts a new one each time that it is asked. It lies in
/// the cache, and only its owner can read it: it holds signed addresses, though no token. It is only an aid, so
/// nothing here fails.
class HubUploadJournal {
 public:
  HubUploadJournal(const HubSettings& settings, const HubLocation& location, const std::string& sha256);

  /// Nothing unless an upload of a file of this size was begun.
  std::optional<HubUploadSession> load(std::uint64_t file_bytes) const;
  /// Also clears away the journals that were abandoned.
  void begin(const HubUploadSession& session) const;
  /// Safe to call from many threads.
  void add_part(std::size_t index, const std::string& etag) const;
  void remove() const;

 private:
  std::filesystem::path path_;
};

}  // namespace slipway
