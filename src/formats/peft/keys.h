#pragma once

#include <string>
#include <string_view>

namespace slipway {

/// What the name of one of an adapter's tensors says.
struct AdapterKey {
  enum class Part {
    whole,     ///< The parameter itself.
    copy,      ///< The same, spelled as a trained copy under `modules_to_save`.
    original,  ///< What that copy was made from.
    down,
    up,
    embedding_down,
    embedding_up,
    up_bias,
    magnitude,
    tokens,
  };

  Part part = Part::whole;
  std::string module;   ///< "model.layers.0.mlp.up_proj"
  std::string target;   ///< The tensor that it changes: "model.layers.0.mlp.up_proj.weight"
  std::string adapter;  ///< "default" in a raw training state. Empty once PEFT has saved it.
};

/// A name that is not one of LoRA's comes back as a whole parameter, for the base to recognize or not.
AdapterKey parse_adapter_key(std::string_view key);

}  // namespace slipway
