#include "release/receipt_check.h"

#include <vector>

#include "base/error.h"
#include "base/field.h"
#include "base/hash_source.h"
#include "base/receipt_format.h"
#include "release/artifact_store.h"
#include "store/source_folder.h"

namespace slipway {

void check_against_receipt(const std::string& source) {
  const SourcePlace place = find_source(source);
  const SourceFolder& folder = *place.folder;
  const std::string receipt{receipt_file};
  if (!place.file.empty() || !folder.has(receipt)) {
    throw Error{Kind::not_found, "{}: is not a folder with a {} to check it against", source, receipt};
  }
  folder.fetch({&receipt, 1});
  const Field root = Field::parse(folder.address(receipt), read_all(*folder.open(receipt)));
  refuse_newer_receipt(root, folder.address(receipt));
  const std::vector<Field> files = root["files"].items();
  std::vector<std::string> names;
  for (const Field& file : files) {
    const std::string& name = names.emplace_back(file["path"].text());
    if (folder.has(name)) continue;
    throw Error{Kind::check_failed, "{}: is in the receipt, but missing; ship it again", folder.address(name)};
  }
  folder.fetch(names);
  for (const Field& file : files) {
    const std::string name = file["path"].text();
    // The download has been held to the hash that the store lists.
    std::string sha256 = folder.listed_sha256(name);
    if (sha256.empty()) sha256 = sha256_of_source(*folder.open(name));
    if (sha256 == file["sha256"].text()) continue;
    throw Error{Kind::check_failed, "{}: is not the file that its receipt describes; ship it again",
                folder.address(name)};
  }
}

}  // namespace slipway
