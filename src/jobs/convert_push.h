#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "convert/source.h"
#include "jobs/convert.h"
#include "store/push.h"

namespace slipway {

struct ConvertPushRequest {
  std::string source;
  SourceOptions source_options;
  std::filesystem::path out;
  ConvertOptions conversion;
  std::string destination;
  PushOptions push;
};

struct PushedConversion {
  Receipt receipt;
  std::optional<PushResult> pushed;  ///< Nothing if there was nothing to do, and the receipt's note says why.
};

/// Converts, and pushes the files that the conversion wrote. A plain conversion to safetensors, pushed back to where
/// on the Hub it came from, only adds the weights and their index, and only once every value has been compared.
PushedConversion convert_and_push(const ConvertPushRequest& request);

}  // namespace slipway
