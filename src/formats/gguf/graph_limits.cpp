#include "formats/gguf/graph_limits.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "formats/gguf/rotary_keys.h"
#include "model/architecture.h"
#include "model/config.h"
#include "model/rotation.h"

namespace slipway {
namespace {

/// Empty if the graph can rotate as the spec does.
std::string_view rotation_beyond_graph(const ModelSpec& spec, const Architecture& architecture) {
  const RotaryScaling& scaling = spec.rotary_scaling;
  if (needs_divisors(scaling) && architecture.gguf.divisors == GgufConventions::Divisors::none) {
    if (scaling.kind == RotaryScaling::Kind::yarn) return "YaRN's 'beta_fast', 'beta_slow' or 'truncate'";
    return scaling.kind == RotaryScaling::Kind::llama3 ? "RoPE scaling of type llama3"
                                                       : "RoPE scaling of type longrope";
  }
  if (!architecture.rotary.by_layer_type || spec.sliding_layers.empty()) return "";
  if (spec.sliding_rotary_base == 0) {
    return scaling.kind == RotaryScaling::Kind::none ? "" : "RoPE scaling in sliding layers";
  }
  if (!sliding_period(spec)) return "'layer_types' other than a full layer at the end of each period";
  const bool own_amplitude =
      scaling.kind == RotaryScaling::Kind::yarn && scaling.amplitude != yarn_amplitude(scaling.factor);
  return own_amplitude ? "YaRN with its own 'attention_factor' or 'mscale'" : "";
}

/// Empty if the graph has all the parts that the spec calls for.
std::string_view part_beyond_graph(const ModelSpec& spec, const Architecture& architecture) {
  using Presence = GgufConventions::Presence;
  const GgufConventions& gguf = architecture.gguf;
  if (gguf.heads_fill_width && spec.heads * spec.head_size != spec.width) {
    return "a 'head_dim' other than width / heads";
  }
  if (gguf.attention_output_bias == Presence::never && spec.attention_output_bias) return "'attention_bias'";
  if (gguf.own_head == Presence::never && !spec.tied_head) return "a head that is not tied to the embedding";
  if (gguf.always_slides && spec.layers < architecture.windows.period) return "a single layer";
  if (gguf.always_softcaps && spec.attention_softcap == 0) return "a null 'attn_logit_softcapping'";
  if (gguf.always_softcaps && spec.logit_softcap == 0) return "a null 'final_logit_softcapping'";
  return "";
}

}  // namespace

ModelSpec spec_in_gguf(const ModelSpec& spec) {
  const Architecture& architecture = architecture_named(spec.architecture);
  const GgufConventions& gguf = architecture.gguf;
  ModelSpec stored = spec;
  stored.attention_scale = gguf_attention_scale(spec);
  if (gguf.own_head == GgufConventions::Presence::always) stored.tied_head = false;
  if (spec.sliding_rotary_base != 0 && !std::ranges::contains(spec.sliding_layers, false)) {
    stored.rotary_base = std::exchange(stored.sliding_rotary_base, 0);
    stored.rotary_scaling = {};
  }
  if (!spec.sliding_layers.empty() && stored.sliding_rotary_base == 0 && !(gguf.slides && sliding_period(spec))) {
    // No window hides anything in a sequence that fits in it.
    stored.context_length = std::min(spec.context_length, spec.sliding_window);
    stored.sliding_window = 0;
    stored.sliding_layers.clear();
  }
  for (const std::string_view option :
       {part_beyond_graph(stored, architecture), rotation_beyond_graph(stored, architecture)}) {
    if (option.empty()) continue;
    throw Error{Kind::bad_input, "llama.cpp cannot run a {} model with {}; choose a target other than GGUF", gguf.name,
                option};
  }
  return stored;
}

std::vector<std::string> gguf_caveats(const ModelSpec& spec) {
  std::vector<std::string> caveats;
  const std::size_t context = spec_in_gguf(spec).context_length;
  if (context < spec.context_length) {
    caveats.push_back(
        fmt::format("llama.cpp does not apply this model's sliding window, so the file states a context of {} "
                    "tokens, within which the window changes nothing, instead of {}. Slipway reads the window and the "
                    "whole context from keys of its own.",
                    context, spec.context_length));
  }
  const RotaryScaling& scaling = spec.rotary_scaling;
  if (is_long_sequence(spec, context) && scaling.short_factors != scaling.long_factors) {
    caveats.push_back(
        fmt::format("llama.cpp picks LongRoPE's factors by its context size and not by the sequence's length; "
                    "give it `-c {0}` to get the source's results on up to {0} tokens.",
                    scaling.original_context_length));
  }
  return caveats;
}

float gguf_attention_scale(const ModelSpec& spec) {
  const std::size_t share = spec.width / spec.heads;
  const bool by_width = spec.layers == architecture_named(spec.architecture).gguf.layers_scaled_by_width;
  return by_width && share != spec.head_size ? static_cast<float>(1 / std::sqrt(share)) : 0;
}

std::optional<std::size_t> sliding_period(const ModelSpec& spec) {
  const std::vector<bool>& slides = spec.sliding_layers;
  const auto period = static_cast<std::size_t>(std::ranges::find(slides, false) - slides.begin()) + 1;
  return period <= spec.layers && slides == periodic_layers(spec.layers, period) ? std::optional{period} : std::nullopt;
}

}  // namespace slipway
