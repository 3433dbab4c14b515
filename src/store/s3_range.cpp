#include "store/s3_range.h"

#include <algorithm>

namespace slipway {

void S3Range::receive(const ClientResponse& response, std::string_view piece) {
  if (!to_skip_) to_skip_ = bytes_to_skip(response);
  const std::uint64_t skipped = std::min<std::uint64_t>(*to_skip_, piece.size());
  *to_skip_ -= skipped;
  piece.remove_prefix(skipped);
  const std::string_view wanted = piece.substr(0, end_ - position_);
  take_(wanted);
  position_ += wanted.size();
  if (piece.size() > wanted.size()) throw Enough{};
}

std::uint64_t S3Range::bytes_to_skip(const ClientResponse& response) const {
  // Not every server honours If-Match.
  const std::string etag = response.header("etag");
  if (!etag.empty() && !etag.contains(object_.etag)) throw changed_while_read(object_.address);
  if (response.status != 206) return position_;
  if (response.header("content-range").starts_with(fmt::format("bytes {}-", position_))) return 0;
  throw Error{Kind::environment, "{}: the server sent another range than the one asked for; check any proxy",
              object_.address.name()};
}

Error changed_while_read(const S3Address& address) {
  return Error{Kind::environment, "{} was replaced or deleted while it was being read; try again", address.name()};
}

}  // namespace slipway
