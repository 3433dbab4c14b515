#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/byte_source.h"

namespace slipway {

/// slipway.json, or NAME.gguf.slipway.json, in any folder.
bool is_receipt_name(std::string_view path);

struct ReceiptFile {
  std::uint64_t size = 0;
  std::string sha256;
};

/// By path from the receipt's folder.
using ReceiptFiles = std::map<std::string, ReceiptFile>;

/// The files that a receipt gives a hash for. A store moves files of any content, so what is no receipt lists none.
ReceiptFiles read_receipt_files(const ByteSource& receipt);

}  // namespace slipway
