#include "engine/weights.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/progress.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

Role head_role(const ModelSpec& spec) { return spec.tied_head ? Role::token_embedding : Role::output_head; }

class ResidentWeights final : public Weights {
 public:
  ResidentWeights(const Model& model, ThreadPool& pool)
      : loader_{Precision::stored, pool},
        output_norm_{load_norm(model.at(Role::output_norm))},
        head_{head_role(model.spec)} {
    tables_ = {{Role::token_embedding, {}}, {head_, {}}};
    if (model.spec.positions == Positions::learned) tables_[Role::position_embedding] = {};
    if (model.spec.segment_types > 0) tables_[Role::segment_embedding] = {};
    std::size_t bytes = 0;
    for (const auto& [role, table] : tables_) bytes += loader_.bytes_needed(model.at(role));
    for (std::size_t layer = 0; layer < model.spec.layers; ++layer) bytes += loader_.bytes_needed(model, layer);
    if (bytes > memory_limit_bytes()) {
      throw Error{Kind::environment, "the weights take {} and there is {} of memory; convert them to a smaller type",
                  format_bytes(bytes), format_bytes(memory_limit_bytes())};
    }
    loader_.restart(bytes);
    Progress progress{"load", model.spec.layers, Progress::Unit::steps};
    for (std::size_t layer = 0; layer < model.spec.layers; ++layer) {
      layers_.push_back(loader_.load(model, layer));
      progress.advance();
    }
    for (auto& [role, table] : tables_) table = loader_.load(model.at(role));
  }

  void look_up(Role table, std::size_t row, std::span<float> out) const override {
    tables_.at(table).matrix.unpack_row(row, out);
  }
  const LayerWeights& layer(std::size_t index) override { return layers_[index]; }
  const NormWeights& output_norm() const override { return output_norm_; }
  const Linear& head_from(std::size_t /*first_token*/) override { return tables_.at(head_); }

 private:
  WeightLoader loader_;
  std::vector<LayerWeights> layers_;
  NormWeights output_norm_;
  Role head_;
  std::map<Role, Linear> tables_;
};

class StreamedWeights final : public Weights {
 public:
  StreamedWeights(Model model, Precision precision, ThreadPool& pool)
      : model_{std::move(model)}, loader_{precision, pool}, output_norm_{load_norm(model_.at(Role::output_norm))} {}

  void look_up(Role table, std::size_t row, std::span<float> out) const override {
    const Tensor& weight = model_.at(table).weight;
    weight.read_f32(weight.row_range(row, 1), out);
  }

  const LayerWeights& layer(std::size_t index) override {
    loader_.restart(loader_.bytes_needed(model_, index));
    return layer_ = loader_.load(model_, index);
  }

  const NormWeights& output_norm() const override { return output_norm_; }

  const Linear& head_from(std::size_t first_token) override {
    constexpr std::size_t tokens_at_a_time = 4096;
    const Parameters& head = model_.at(head_role(model_.spec));
    const std::size_t count = std::min(tokens_at_a_time, head.weight.rows() - first_token);
    const auto part = [&](const Tensor& tensor) { return slice(tensor, first_token, count); };
    const Parameters rows{part(head.weight), head.bias.transform(part)};
    loader_.restart(loader_.bytes_needed(rows));
    return head_ = loader_.load(rows);
  }

 private:
  Model model_;
  WeightLoader loader_;
  NormWeights output_norm_;
  LayerWeights layer_;
  Linear head_;
};

}  // namespace

std::unique_ptr<Weights> resident_weights(const Model& model, ThreadPool& pool) {
  return std::make_unique<ResidentWeights>(model, pool);
}

std::unique_ptr<Weights> streamed_weights(Model model, Precision precision, ThreadPool& pool) {
  return std::make_unique<StreamedWeights>(std::move(model), precision, pool);
}

}  // namespace slipway
