#pragma once

#include <optional>
#include <vector>

#include "base/pages.h"
#include "base/thread_pool.h"
#include "kernels/packed_matrix.h"
#include "model/model.h"

namespace slipway {

enum class Precision { stored, f32 };

struct Linear {
  kernels::PackedMatrix matrix;
  std::vector<float> bias;  ///< Empty if there is none.
};

struct NormWeights {
  std::vector<float> gain;
  std::vector<float> bias;
};

/// A norm that the model does not have is empty.
struct LayerWeights {
  NormWeights attention_norm;
  Linear query;
  Linear key;
  Linear value;
  NormWeights query_norm;
  NormWeights key_norm;
  Linear attention_output;
  NormWeights post_attention_norm;
  NormWeights mlp_norm;
  std::optional<Linear> gate;
  Linear up;
  Linear down;
  NormWeights post_mlp_norm;
};

/// Reads parameters and packs them, one after another, into memory that it owns.
class WeightLoader {
 public:
  WeightLoader(Precision precision, ThreadPool& pool) : precision_{precision}, pool_{pool} {}

  std::size_t bytes_needed(const Parameters& parameters) const;
  std::size_t bytes_needed(const Model& model, std::size_t layer) const;

  /// Voids all that was loaded, and makes room for `bytes`.
  void restart(std::size_t bytes);

  Linear load(const Parameters& parameters);
  LayerWeights load(const Model& model, std::size_t layer);

 private:
  Precision precision_;
  ThreadPool& pool_;
  Pages memory_;
  std::size_t used_ = 0;
};

NormWeights load_norm(const Parameters& parameters);

}  // namespace slipway
