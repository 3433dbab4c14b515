#include "engine/logits_model.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/interrupt.h"
#include "engine/transformer.h"
#include "model/rotation.h"

namespace slipway {
namespace {

class EngineLogits final : public LogitsModel {
 public:
  EngineLogits(const ModelSpec& spec, std::unique_ptr<Weights> weights, bool decodes, ThreadPool& pool)
      : transformer_{spec, std::move(weights), pool}, decodes_{decodes} {}

  void start(std::span<const Passage> passages) override {
    next_row_ = 0;
    if (std::ranges::equal(passages, finished_)) return;
    finished_.clear();
    const ModelSpec& spec = transformer_.spec();
    std::size_t blocks = 0;
    std::size_t rows = 0;
    std::vector<Reading> readings;
    for (const Passage& passage : passages) {
      const std::size_t size = passage.tokens.size();
      readings.push_back({passage.tokens, size - (decodes_ ? std::min(passage.decoded_tokens, size) : 0), rows});
      blocks += KvCache::blocks_for(size);
      rows += size;
    }
    hidden_.assign(rows * spec.width, 0);
    KvCache cache{spec, decodes_ ? spec.layers : 1, blocks};
    for (Reading& reading : readings) {
      if (!cache.prepare(reading.blocks, 0, reading.tokens.size())) throw std::logic_error{"the cache is too small"};
    }
    while (step(readings, cache)) throw_if_interrupted();
    finished_.assign(passages.begin(), passages.end());
  }

  void next(std::span<float> rows) override {
    const ModelSpec& spec = transformer_.spec();
    const std::size_t count = rows.size() / spec.vocabulary_size;
    if ((next_row_ + count) * spec.width > hidden_.size())
      throw std::logic_error{"more logits were asked for than run"};
    transformer_.logits({hidden_.data() + next_row_ * spec.width, count, spec.width, spec.width}, rows);
    next_row_ += count;
  }

 private:
  struct Reading {
    std::span<const Token> tokens;
    std::size_t prefilled;
    std::size_t first_row;
    std::size_t done = 0;
    BlockTable blocks;
  };

  /// Runs each unfinished passage's prefill, or else its next token. Returns false if there was none.
  bool step(std::span<Reading> readings, KvCache& cache) {
    Batch batch;
    std::vector<std::size_t> places;
    for (Reading& reading : readings) {
      if (reading.done == reading.tokens.size()) continue;
      const std::size_t count = reading.done < reading.prefilled ? reading.prefilled : 1;
      batch.segments.push_back({reading.tokens.subspan(reading.done, count), reading.done, reading.blocks, count,
                                is_long_sequence(transformer_.spec(), reading.tokens.size())});
      for (std::size_t i = 0; i < count; ++i) places.push_back(reading.first_row + reading.done++);
    }
    if (places.empty()) return false;
    const kernels::ConstMatrix hidden = transformer_.forward(batch, cache);
    for (std::size_t row = 0; row < hidden.rows; ++row) {
      std::ranges::copy(hidden.row(row), &hidden_[places[row] * hidden.columns]);
    }
    return true;
  }

  Transformer transformer_;
  bool decodes_;
  std::vector<Passage> finished_;  ///< Those that hidden_ is of.
  std::vector<float> hidden_;
  std::size_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<LogitsModel> reference_logits(Model model, ThreadPool& pool) {
  const ModelSpec spec = model.spec;
  return std::make_unique<EngineLogits>(spec, streamed_weights(std::move(model), Precision::f32, pool), false, pool);
}

std::unique_ptr<LogitsModel> served_logits(Model model, ThreadPool& pool) {
  const ModelSpec spec = model.spec;
  std::uint64_t bytes = 0;
  for (const auto& [role, parameters] : model.parameters) bytes += parameters.weight.bytes();
  // Streaming gives the same bits, but reads the whole model again for every decoded token.
  auto weights = bytes < memory_limit_bytes() / 2 ? resident_weights(model, pool)
                                                  : streamed_weights(std::move(model), Precision::stored, pool);
  return std::make_unique<EngineLogits>(spec, std::move(weights), true, pool);
}

}  // namespace slipway
