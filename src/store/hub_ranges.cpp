#include "store/hub_ranges.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "store/remote_file.h"

namespace slipway {
namespace {

constexpr std::uint64_t read_ahead_bytes = 4096;
/// How much of a file's start may be received and thrown away when the server ignores Range.
constexpr std::uint64_t max_skipped_bytes = 32'000'000;

/// Picks one range out of a reply, which may be that range, all from its start on, or the whole file.
class RangeReceiver {
 public:
  /// Thrown from take() to end the request.
  struct Enough : std::exception {};

  RangeReceiver(std::uint64_t offset, std::uint64_t size) : offset_{offset}, size_{size} {}

  bool is_done() const { return bytes_.size() == size_; }
  std::string& bytes() { return bytes_; }

  void take(const ClientResponse& response, std::string_view piece) {
    if (!to_skip_) to_skip_ = bytes_before_range(response);
    const std::uint64_t skipped = std::min<std::uint64_t>(*to_skip_, piece.size());
    *to_skip_ -= skipped;
    piece.remove_prefix(skipped);
    const std::uint64_t wanted = size_ - bytes_.size();
    bytes_ += piece.substr(0, wanted);
    if (piece.size() > wanted) throw Enough{};
  }

 private:
  std::uint64_t bytes_before_range(const ClientResponse& response) const {
    if (response.status == 206) {
      if (response.header("content-range").starts_with(fmt::format("bytes {}-", offset_))) return 0;
      throw Error{Kind::environment, "the server sent another range than the one asked for; check HF_ENDPOINT"};
    }
    if (offset_ <= max_skipped_bytes) return offset_;
    throw Error{Kind::environment, "the server cannot send a part of this file; download it with `slipway pull` first"};
  }

  std::uint64_t offset_;
  std::uint64_t size_;
  std::optional<std::uint64_t> to_skip_;
  std::string bytes_;
};

}  // namespace

HubRanges::HubRanges(HubSettings settings, HubLocation location, std::string commit)
    : settings_{std::move(settings)}, location_{std::move(location)}, commit_{std::move(commit)} {}

SharedBytes HubRanges::open(std::string path, std::uint64_t size, std::string name) {
  return open_remote_file(std::move(name), size, read_ahead_bytes,
                          std::bind_front(&HubRanges::read, shared_from_this(), std::move(path)));
}

std::string HubRanges::read(const std::string& path, std::uint64_t offset, std::uint64_t size) {
  std::unique_ptr<HubClient> client = borrow_client();
  for (Retries retries;;) {
    RangeReceiver receiver{offset, size};
    ClientResult result;
    try {
      result = client->read(commit_, path, {offset, size}, std::bind_front(&RangeReceiver::take, &receiver));
    } catch (const RangeReceiver::Enough&) {
      result = ClientResponse{.status = 200};
    }
    if (receiver.is_done()) {
      const std::scoped_lock lock{mutex_};
      idle_clients_.push_back(std::move(client));
      return std::move(receiver.bytes());
    }
    if (result && result->succeeded()) result = std::unexpected{ClientFailure{"the reply ended early", true}};
    if (!retries.wait_after(result)) throw client->explain(result, path);
  }
}

std::unique_ptr<HubClient> HubRanges::borrow_client() {
  const std::scoped_lock lock{mutex_};
  if (idle_clients_.empty()) return std::make_unique<HubClient>(settings_, location_);
  std::unique_ptr<HubClient> client = std::move(idle_clients_.back());
  idle_clients_.pop_back();
  return client;
}

}  // namespace slipway
