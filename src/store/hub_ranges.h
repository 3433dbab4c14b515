#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "store/hub_client.h"

namespace slipway {

/// Reads parts of a commit's files over HTTP ranges. Safe to use from many threads, which share its connections.
class HubRanges : public std::enable_shared_from_this<HubRanges> {
 public:
  HubRanges(HubSettings settings, HubLocation location, std::string commit);

  /// Meant for headers: the bytes are not cached, and no hash can check them. Errors call the file `name`.
  SharedBytes open(std::string path, std::uint64_t size, std::string name);

  /// Exactly these bytes. Where the server sends more, the request is ended once they have arrived.
  std::string read(const std::string& path, std::uint64_t offset, std::uint64_t size);

 private:
  std::unique_ptr<HubClient> borrow_client();

  HubSettings settings_;
  HubLocation location_;
  std::string commit_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HubClient>> idle_clients_;
};

}  // namespace slipway
