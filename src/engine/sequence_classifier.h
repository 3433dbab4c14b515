#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/transformer.h"
#include "model/classifier_model.h"

namespace slipway {

struct ClassifierInput {
  std::vector<Token> tokens;           ///< At least one, and within the context.
  std::size_t second_text = SIZE_MAX;  ///< As in Segment.

  auto operator<=>(const ClassifierInput&) const = default;
};

/// Runs a sequence classifier on tokens. Equal inputs are computed once, and so is the start that all inputs of a
/// decoder share; neither changes a bit of any result. Safe to use from many threads, which take turns.
class SequenceClassifier {
 public:
  /// Reads all weights into memory.
  SequenceClassifier(const ClassifierModel& model, std::size_t threads);

  const ModelSpec& spec() const { return transformer_.spec(); }

  /// For each input, a logit for each label. Throws bad_input for a token that the model has no embedding for, and
  /// environment for a logit that is not finite.
  std::vector<std::vector<float>> logits(std::span<const ClassifierInput> inputs);

  /// The most that its KV cache takes, for any number of inputs of up to so many tokens.
  std::size_t kv_cache_bytes(std::size_t longest_input) const;

  /// How many tokens have gone through the forward pass.
  std::size_t computed_tokens() const;

 private:
  /// A distinct input, up to the last token that matters.
  struct Reading {
    std::span<const Token> tokens;
    std::size_t second_text;
    std::vector<float>* logits;
  };

  std::size_t block_bytes() const;
  Reading reading_of(const ClassifierInput& input, std::vector<float>& out) const;
  KvCache take_cache(std::span<const Reading> readings);
  void read_all(std::span<const Reading> readings, bool long_sequence);
  void read_ends(std::span<const Reading> readings, const Segment& context, const BlockTable& blocks, KvCache& cache);
  kernels::ConstMatrix forward(const Batch& batch, KvCache& cache);
  void apply_head(kernels::ConstMatrix hidden, std::span<const Reading> readings);
  std::vector<float> apply(const Linear& linear, std::span<const float> rows);

  mutable std::mutex turn_;
  ThreadPool pool_;
  Transformer transformer_;
  NormWeights output_norm_;
  WeightLoader head_memory_;
  Pooler pooler_;
  Linear pooler_layer_;
  Linear scores_;
  std::optional<std::int64_t> padding_;
  kernels::Operand head_input_;
  std::optional<KvCache> idle_cache_;  ///< Empty, and kept so that its pages need not be touched anew.
  std::size_t computed_tokens_ = 0;
};

}  // namespace slipway
