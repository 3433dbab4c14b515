#pragma once

#include <memory>
#include <vector>

#include "engine/batch.h"
#include "engine/kv_cache.h"
#include "engine/weights.h"
#include "kernels/matmul.h"
#include "model/rotation.h"

namespace slipway {

/// The one forward pass. A token's result is the same to the bit whatever else is in the batch, however its sequence
/// was cut into segments, and at any thread count. For one thread at a time; `pool` must outlive it.
class Transformer {
 public:
  Transformer(ModelSpec spec, std::unique_ptr<Weights> weights, ThreadPool& pool);

  const ModelSpec& spec() const { return spec_; }

  /// Stores the batch's keys and values, and returns the last hidden state of each wanted token, in order. The view is
  /// valid until the next forward(). Tokens and positions must be within the spec's limits.
  kernels::ConstMatrix forward(const Batch& batch, KvCache& cache);

  /// Fills `out` [rows, vocabulary] from hidden states.
  void logits(kernels::ConstMatrix hidden, std::span<float> out);

 private:
  /// A token of the batch.
  struct Row {
    const Segment* segment;
    std::size_t position;
    std::size_t visible_tokens;
    bool wanted;
  };

  void begin(const Batch& batch);
  void embed(std::size_t row);
  void normalize(std::span<const float> in, const NormWeights& norm, std::span<float> out) const;
  void set_input(kernels::ConstMatrix hidden, const NormWeights& norm, bool replaces_residual);
  void store_keys_and_values(std::size_t index, const LayerWeights& layer, const KvCache& cache);
  void start_mlp(const LayerWeights& layer, const NormWeights& norm);
  void add_to_residual(const kernels::Operand& input, const Linear& linear, const NormWeights& post_norm);
  void keep_wanted_rows();
  void attend(std::size_t layer, const KvCache& cache);

  template <typename Work>
  void for_each_row(std::size_t rows, const Work& work);

  ModelSpec spec_;
  std::unique_ptr<Weights> weights_;
  ThreadPool& pool_;
  Rotation short_rotation_;
  Rotation long_rotation_;
  Rotation sliding_rotation_;  ///< Empty unless sliding layers have their own.

  std::vector<Row> rows_;
  Pages memory_;  ///< Holds the matrices below, which have a row for each of rows_.
  kernels::Matrix hidden_;
  kernels::Matrix angles_;
  kernels::Matrix sliding_angles_;
  kernels::Matrix queries_;
  kernels::Matrix keys_;
  kernels::Matrix values_;
  kernels::Matrix attended_;
  kernels::Matrix branch_;  ///< What waits for a post-norm.
  kernels::Operand input_;
  kernels::Operand expanded_;
};

}  // namespace slipway
