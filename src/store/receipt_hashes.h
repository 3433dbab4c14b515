#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/byte_source.h"
#include "base/receipt_format.h"

namespace slipway {

struct ReceiptFile {
  std::uint64_t size = 0;
  std::string sha256;
};

/// By path from the receipt's folder.
using ReceiptFiles = std::map<std::string, ReceiptFile>;

/// The files that a receipt gives a hash for. A store moves files of any content, so what is no receipt lists none.
/// Throws bad_input for a receipt of a newer Slipway.
ReceiptFiles read_receipt_files(const ByteSource& receipt);

}  // namespace slipway
