#include "base/receipt_format.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace slipway {

void refuse_newer_receipt(const Field& receipt, std::string_view origin) {
  const Field version = receipt["format_version"];
  if (!version.json().is_number() || version.json() <= receipt_version) return;
  throw Error{Kind::bad_input,
              "{}: a newer Slipway wrote this receipt (format version {}; this one knows {}); upgrade Slipway", origin,
              dump_json(version.json()), receipt_version};
}

}  // namespace slipway
