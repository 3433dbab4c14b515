#include "convert/average.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/problems.h"
#include "convert/anatomy.h"
#include "convert/derivation.h"
#include "model/config.h"
#include "model/config_edit.h"
#include "tensor/equality.h"
#include "tensor/weight_types.h"

namespace slipway {
namespace {

/// What changes a model without changing a shape, as most of transformers' configs spell it.
constexpr std::string_view defining_keys[] = {
    "model_type", "num_attention_heads", "n_head",          "hidden_act", "activation_function",
    "rope_theta", "rope_scaling",        "rope_parameters", "rotary_dim", "sliding_window"};

/// The settings on which checkpoints must agree, in one spelling if the engine knows the model.
Json defining_settings(const Checkpoint& checkpoint) {
  Json settings = Json::object();
  if (!checkpoint.config) return settings;
  try {
    ModelSpec spec = read_config(*checkpoint.config);
    spec.tied_head = false;
    spec.context_length = 1;
    settings = write_config(spec);
  } catch (const Error&) {
    for (const std::string_view key : defining_keys) {
      if (checkpoint.config->contains(key)) settings[key] = checkpoint.config->at(key);
    }
  }
  return settings;
}

void compare_settings(const Checkpoint& first, const Checkpoint& other, Problems& problems) {
  const Json expected = defining_settings(first);
  const Json found = defining_settings(other);
  for (const auto& [key, value] : found.items()) {
    // The order of an object's keys means nothing.
    if (expected.contains(key) && !Json::diff(expected[key], value).empty()) {
      problems.add("another architecture", "{} is {}, not {}", key, dump_json(value), dump_json(expected[key]));
    }
  }
}

/// What each source has for one tensor of the result.
struct Terms {
  std::vector<Tensor> tensors;
  std::vector<std::string> origins;
  bool tied_alike = true;  ///< Every source ties it to what the first does.

  /// What keeps `tensor` from being one of them, or nothing.
  std::string misfit(const Tensor& tensor) const {
    if (tensors.empty()) return "";
    const Tensor& first = tensors.front();
    if (tensor.shape() != first.shape()) {
      return fmt::format("{}, not {}", format_shape(tensor.shape()), format_shape(first.shape()));
    }
    const bool alike =
        tensor.dtype() == first.dtype() || (holds_weights(tensor.dtype()) && holds_weights(first.dtype()));
    return alike ? "" : fmt::format("{}, not {}", tensor.dtype(), first.dtype());
  }
};

using TermsByName = std::map<std::string, Terms>;

/// Files the tensors of `source` under the names of `result`. Buffers that the model does not need may be missing or
/// different; returns the names of those that are left out.
std::set<std::string> add_terms(const Checkpoint& result, Checkpoint source, TermsByName& terms) {
  Problems problems;
  compare_settings(result, source, problems);
  const Anatomy anatomy{source};
  anatomy.spell_out_tie(source);
  std::vector<std::string> names;
  names.reserve(source.tensors.size());
  for (const NamedTensor& named : source.tensors) names.push_back(named.name);
  const PrefixChange rename = find_prefix_change(names, result);

  std::map<std::string, const NamedTensor*> unclaimed;
  for (const NamedTensor& named : result.tensors) unclaimed.emplace(named.name, &named);
  std::set<std::string> left_out;
  for (const NamedTensor& named : source.tensors) {
    const auto place = unclaimed.extract(rename(named.name));
    const Tensor tensor = anatomy.dequantized(named);
    const std::string misfit = place ? terms[place.key()].misfit(tensor) : "";
    if (place && misfit.empty()) {
      Terms& own = terms[place.key()];
      own.tensors.push_back(tensor);
      own.origins.push_back(source.origin);
      own.tied_alike &= rename(named.same_as) == place.mapped()->same_as;
    } else if (anatomy.is_buffer(named.name)) {
      left_out.insert(named.name);
    } else if (place) {
      problems.add("wrong shape or type", "{:?} is {}", named.name, misfit);
    } else {
      problems.add("extra", "{:?}", named.name);
    }
  }
  for (const auto& [name, named] : unclaimed) {
    if (!anatomy.is_buffer(name)) problems.add("missing", "{:?}", name);
  }
  problems.raise(
      fmt::format("{}: cannot be averaged with {}; give checkpoints of one model", source.origin, result.origin));
  return left_out;
}

Tensor mean(const std::vector<Tensor>& terms) {
  return computed_tensor(terms.front().shape(), [terms](const Rect& rect, std::span<float> sums) {
    const auto term = std::make_unique_for_overwrite<float[]>(sums.size());
    terms.front().unrounded().read_f32(rect, sums);
    for (const Tensor& tensor : std::span{terms}.subspan(1)) {
      tensor.unrounded().read_f32(rect, {term.get(), sums.size()});
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += term[i];
    }
    const auto count = static_cast<float>(terms.size());
    for (float& sum : sums) sum /= count;
  });
}

/// Counters, masks and codes have no mean.
Tensor common_value(const Terms& terms) {
  const Tensor& first = terms.tensors.front();
  return {first.dtype(), first.shape(), [terms](const Rect& rect, std::span<std::byte> out) {
            std::vector<std::byte> other(out.size());
            terms.tensors.front().read(rect, out);
            for (std::size_t i = 1; i < terms.tensors.size(); ++i) {
              terms.tensors[i].read(rect, other);
              if (std::ranges::equal(other, out)) continue;
              throw Error{Kind::bad_input, "differs between {} and {}, and {} values cannot be averaged",
                          terms.origins.front(), terms.origins[i], terms.tensors[i].dtype()};
            }
          }};
}

/// A tie of the first source holds in the mean only if the others have it too, in name or in their values.
void break_ties(Checkpoint& result, const Anatomy& anatomy, const TermsByName& terms) {
  for (NamedTensor& named : result.tensors) {
    if (named.same_as.empty() || terms.at(named.name).tied_alike) continue;
    if (same_values(named.tensor, std::ranges::find(result.tensors, named.same_as, &NamedTensor::name)->tensor))
      continue;
    if (anatomy.is_tied_pair(named)) set_config_flag(result, "tie_word_embeddings", false);
    named.same_as.clear();
  }
}

}  // namespace

Checkpoint average(std::vector<Checkpoint> sources) {
  Checkpoint result = sources.at(0);
  if (sources.size() == 1) return result;
  const Anatomy anatomy{result};
  const bool implied = anatomy.spell_out_tie(result);

  TermsByName terms;
  add_terms(result, std::move(sources.front()), terms);
  for (std::size_t i = 1; i < sources.size(); ++i) {
    Checkpoint& source = sources[i];
    const std::set<std::string> left_out = add_terms(result, source, terms);
    for (const NamedTensor& named : source.tensors) {
      source.consumed.push_back(left_out.contains(named.name)
                                    ? ConsumedTensor{named.name, "dropped", "a buffer that the model does not need"}
                                    : ConsumedTensor{named.name, "merged", "part of the mean"});
    }
    for (ConsumedTensor& tensor : source.consumed) tensor.reason = fmt::format("source {}: {}", i + 1, tensor.reason);
    add_provenance(result, source.consumed, source.inert_globals, source.inputs);
  }

  for (NamedTensor& named : result.tensors) {
    const Terms& own = terms.at(named.name);
    const Tensor& first = own.tensors.front();
    named.tensor = holds_weights(first.dtype()) ? rounded_like(mean(own.tensors), first) : common_value(own);
  }
  break_ties(result, anatomy, terms);
  if (implied && !result.tensors.back().same_as.empty()) result.tensors.pop_back();
  return result;
}

}  // namespace slipway
