#include "model/ties.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "tensor/equality.h"

namespace slipway {
namespace {

/// Configs leave the key out when it has the default value.
constexpr std::string_view tied_by_default[] = {
    "bart",    "bert",         "biogpt", "bloom",   "camembert", "cohere", "cohere2", "ctrl",        "electra",
    "falcon",  "falcon_mamba", "gemma",  "gemma2",  "gemma3",    "gpt2",   "gpt_neo", "gpt_bigcode", "gemma3_text",
    "lfm2",    "mamba",        "marian", "mbart",   "mpt",       "opt",    "pegasus", "roberta",     "recurrent_gemma",
    "smollm3", "starcoder2",   "t5",     "whisper", "xglm",      "zamba",  "zamba2",  "xlm-roberta"};

/// Both lists hold the ends of names.
struct TieRule {
  std::span<const std::string_view> aliases;
  std::span<const std::string_view> originals;
};

constexpr std::string_view heads[] = {"lm_head.weight", "lm_head.decoder.weight", "predictions.decoder.weight",
                                      "embed_out.weight", "proj_out.weight"};
constexpr std::string_view embeddings[] = {"embed_tokens.weight",        "wte.weight",      "word_embeddings.weight",
                                           "backbone.embeddings.weight", "embed_in.weight", "tok_embeddings.weight"};
constexpr std::string_view shared_users[] = {"lm_head.weight", "encoder.embed_tokens.weight",
                                             "decoder.embed_tokens.weight"};
constexpr std::string_view shared[] = {"shared.weight"};
constexpr std::string_view decoder_biases[] = {"predictions.decoder.bias", "lm_head.decoder.bias"};
constexpr std::string_view head_biases[] = {"predictions.bias", "lm_head.bias"};

/// The first rule whose original is there decides for a name.
constexpr TieRule tie_rules[] = {{shared_users, shared}, {heads, embeddings}, {decoder_biases, head_biases}};

std::vector<const NamedTensor*> named_like(const Checkpoint& checkpoint, std::span<const std::string_view> ends) {
  std::vector<const NamedTensor*> found;
  for (const NamedTensor& named : checkpoint.tensors) {
    const auto matches = [&](std::string_view end) {
      return named.name.ends_with(end) && (named.name == end || named.name[named.name.size() - end.size() - 1] == '.');
    };
    if (std::ranges::any_of(ends, matches)) found.push_back(&named);
  }
  return found;
}

bool said_to_be_one(const NamedTensor& first, const NamedTensor& second) {
  return first.same_as == second.name || second.same_as == first.name ||
         (!first.same_as.empty() && first.same_as == second.same_as);
}

bool are_copies(const Tensor& first, const Tensor& second, TieEvidence evidence) {
  return evidence == TieEvidence::headers ? first.shape() == second.shape() : same_values(first, second);
}

/// Such as the head of a draft or multi-token layer, which no class ties.
bool is_in_a_layer(std::string_view name) {
  const auto starts_number = [](char before, char letter) { return before == '.' && letter >= '0' && letter <= '9'; };
  return std::ranges::adjacent_find(name, starts_number) != name.end();
}

}  // namespace

std::optional<bool> config_tie(const Checkpoint& checkpoint) {
  if (!checkpoint.config) return std::nullopt;
  const Json& config = *checkpoint.config;
  if (const auto flag = config.find("tie_word_embeddings"); flag != config.end()) return *flag == true;
  const auto family = config.find("model_type");
  return family != config.end() && family->is_string() &&
         std::ranges::contains(tied_by_default, family->get_ref<const std::string&>());
}

Ties find_ties(const Checkpoint& checkpoint, TieEvidence evidence) {
  const std::optional<bool> tied = config_tie(checkpoint);
  if (tied == false) return {};
  Ties ties;
  std::vector<const NamedTensor*> decided;
  for (const TieRule& rule : tie_rules) {
    std::vector<const NamedTensor*> originals = named_like(checkpoint, rule.originals);
    std::erase_if(originals, [](const NamedTensor* named) { return is_in_a_layer(named->name); });
    // With several, only the model's code knows which one a head is restored from.
    if (originals.size() != 1) continue;
    const NamedTensor& original = *originals.front();
    for (const NamedTensor* alias : named_like(checkpoint, rule.aliases)) {
      if (is_in_a_layer(alias->name) || std::ranges::contains(decided, alias)) continue;
      decided.push_back(alias);
      if (said_to_be_one(*alias, original) || (tied && are_copies(alias->tensor, original.tensor, evidence))) {
        ties.stored_under[alias->name] = original.name;
      } else if (tied && alias->tensor.shape() == original.tensor.shape()) {
        // In an encoder-decoder model the flag also decides how the output is scaled, so it has to stay.
        return {.contradicted = rule.originals.data() != shared};
      }
    }
  }
  return ties;
}

}  // namespace slipway
