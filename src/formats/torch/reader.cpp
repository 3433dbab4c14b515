#include "formats/torch/reader.h"

#include "base/error_context.h"
#include "formats/torch/state_dict.h"

namespace slipway {
namespace {

/// These files hold one rank's share of the weights, or empty placeholders.
bool is_zero_partition(const PickleValue& root) {
  return root["optimizer_state_dict"]["partition_count"].type != PickleValue::Type::none ||
         (root["ds_config"]["zero_optimization"]["stage"].number == 3 && root["module"].is(PickleValue::Type::dict));
}

}  // namespace

Checkpoint read_torch(const SharedBytes& file) {
  const TorchArchive archive{file};
  return within(file->name(), [&] {
    if (is_zero_partition(archive.root())) {
      throw Error{Kind::bad_input, "is one rank's part of a DeepSpeed ZeRO checkpoint; give its folder instead"};
    }
    return read_state_dict(archive);
  });
}

}  // namespace slipway
