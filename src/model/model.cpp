#include "model/model.h"

#include <utility>

#include "base/error_context.h"
#include "model/architecture.h"
#include "model/config.h"

namespace slipway {

Model bind_model(const Checkpoint& checkpoint) {
  if (!checkpoint.config) {
    throw Error{Kind::bad_input,
                "{}: has no config.json, so the architecture is unknown; put the model's beside the weights",
                checkpoint.origin};
  }
  ModelSpec spec = within(checkpoint.origin + ": config.json", [&] { return read_config(*checkpoint.config); });
  const Naming& naming = architecture_named(spec.architecture).naming;
  return within(checkpoint.origin, [&] { return bind_tensors(std::move(spec), naming, checkpoint.tensors); });
}

}  // namespace slipway
