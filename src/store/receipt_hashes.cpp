#include "store/receipt_hashes.h"

#include <optional>

#include "base/error.h"
#include "base/field.h"
#include "formats/shard_index.h"
#include "store/hub_listing.h"

namespace slipway {

ReceiptFiles read_receipt_files(const ByteSource& receipt) {
  ReceiptFiles files;
  std::optional<Field> root;
  try {
    root = Field::parse(receipt.name(), read_all(receipt));
    for (const Field& file : (*root)["files"].items()) {
      const std::string path = file["path"].text();
      const std::string sha256 = file["sha256"].text();
      if (!is_contained_path(path) || !is_digest(sha256, sha256_digits)) continue;
      files[path] = {static_cast<std::uint64_t>(file["size"].integer(0)), sha256};
    }
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    files.clear();
  }
  if (root) refuse_newer_receipt(*root, receipt.name());
  return files;
}

}  // namespace slipway
