#include "store/s3.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error_context.h"
#include "base/thread_pool.h"
#include "store/receipt_hashes.h"
#include "store/s3_client.h"

namespace slipway {

void remove_from_s3(const std::string& address) {
  const S3Address folder = parse_s3_address(address);
  if (folder.key.empty()) throw Error{Kind::bad_input, "{}: is a whole bucket; give a prefix to remove", address};
  within(folder.text(), [&] {
    S3Client client;
    const std::optional<S3Listing> listing = client.list(folder, S3Client::Depth::all);
    if (!listing) return;
    std::vector<S3Address> others;
    for (const auto& [path, object] : listing->objects) {
      is_receipt_name(path) ? client.remove(object.address) : others.push_back(object.address);
    }
    ThreadPool{s3_connections}.for_each(others.size(), [&](std::size_t i) { client.remove(others[i]); });
    for (const S3UploadId& upload : client.unfinished_uploads(folder)) client.abort_upload(upload);
  });
  std::error_code only_a_cache;
  std::filesystem::remove_all(folder.cache_folder(), only_a_cache);
}

}  // namespace slipway
