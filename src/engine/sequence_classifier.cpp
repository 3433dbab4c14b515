#include "engine/sequence_classifier.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/products.h"
#include "kernels/codecs.h"
#include "kernels/elementwise.h"

namespace slipway {
namespace {

/// Bounds the activations. Only a text that cannot be cut, such as an encoder's, makes a longer pass.
constexpr std::size_t classifier_pass_tokens = 512;
constexpr std::size_t classifier_pass_texts = 16;
constexpr std::size_t max_idle_cache_bytes = std::size_t{96} << 20;

std::size_t classifier_cache_blocks(std::size_t longest_input) {
  // Each text of a pass may begin and end within a block.
  return round_up(KvCache::blocks_for(longest_input + classifier_pass_tokens) + 2 * classifier_pass_texts, 16);
}

/// An encoder's text is one pass, so its layers can take turns at the same memory.
std::size_t classifier_cache_layers(const ModelSpec& spec) { return spec.bidirectional ? 1 : spec.layers; }

void make_writable(KvCache& cache, BlockTable& table, std::size_t first, std::size_t end) {
  if (!cache.prepare(table, first, end)) throw std::logic_error{"the classifier's cache is too small"};
}

}  // namespace

SequenceClassifier::SequenceClassifier(const ClassifierModel& model, std::size_t threads)
    : pool_{threads},
      transformer_{model.body.spec, resident_weights(model.body, pool_), pool_},
      output_norm_{load_norm(model.body.at(Role::output_norm))},
      head_memory_{Precision::f32, pool_},
      pooler_{model.pooler},
      padding_{model.padding} {
  const std::optional<Parameters>& pooler = model.pooler_layer;
  head_memory_.restart(head_memory_.bytes_needed(model.scores) + (pooler ? head_memory_.bytes_needed(*pooler) : 0));
  if (pooler) pooler_layer_ = head_memory_.load(*pooler);
  scores_ = head_memory_.load(model.scores);
}

std::vector<std::vector<float>> SequenceClassifier::logits(std::span<const ClassifierInput> inputs) {
  std::map<ClassifierInput, std::vector<float>> distinct;
  for (const ClassifierInput& input : inputs) distinct.try_emplace(input);
  // Keys that LongRoPE turned for a short sequence are of no use to a long one.
  std::map<bool, std::vector<Reading>> by_length;
  for (auto& [input, out] : distinct) {
    by_length[is_long_sequence(spec(), input.tokens.size())].push_back(reading_of(input, out));
  }
  {
    const std::scoped_lock lock{turn_};
    for (const auto& [long_sequence, readings] : by_length) read_all(readings, long_sequence);
  }
  std::vector<std::vector<float>> all;
  all.reserve(inputs.size());
  for (const ClassifierInput& input : inputs) {
    if (!std::isfinite(kernels::max_magnitude(all.emplace_back(distinct.at(input))))) {
      throw Error{Kind::environment, "the classifier's logits hold NaN or infinity; its weights are probably damaged"};
    }
  }
  return all;
}

std::size_t SequenceClassifier::kv_cache_bytes(std::size_t longest_input) const {
  return classifier_cache_blocks(longest_input) * block_bytes();
}

std::size_t SequenceClassifier::block_bytes() const {
  return KvCache::block_bytes(spec()) / spec().layers * classifier_cache_layers(spec());
}

std::size_t SequenceClassifier::computed_tokens() const {
  const std::scoped_lock lock{turn_};
  return computed_tokens_;
}

SequenceClassifier::Reading SequenceClassifier::reading_of(const ClassifierInput& input,
                                                           std::vector<float>& out) const {
  std::span<const Token> tokens = input.tokens;
  if (tokens.empty() || tokens.size() > spec().context_length) throw std::logic_error{"an input was not cut to fit"};
  for (const Token token : tokens) {
    if (token >= 0 && std::cmp_less(token, spec().vocabulary_size)) continue;
    throw Error{Kind::bad_input,
                "the classifier's tokenizer gives token {}, but the model has only {}; use the tokenizer that it was "
                "trained with",
                token, spec().vocabulary_size};
  }
  while (!spec().bidirectional && tokens.size() > 1 && tokens.back() == padding_) {
    tokens = tokens.first(tokens.size() - 1);
  }
  return {tokens, input.second_text, &out};
}

KvCache SequenceClassifier::take_cache(std::span<const Reading> readings) {
  std::size_t longest = 0;
  for (const Reading& reading : readings) longest = std::max(longest, reading.tokens.size());
  const std::size_t blocks = classifier_cache_blocks(longest);
  std::optional<KvCache> idle = std::exchange(idle_cache_, std::nullopt);
  if (idle && idle->total_blocks() >= blocks) return *std::move(idle);
  return {spec(), classifier_cache_layers(spec()), blocks};
}

void SequenceClassifier::read_all(std::span<const Reading> readings, bool long_sequence) {
  std::span<const Token> shared = spec().bidirectional ? std::span<const Token>{} : readings.front().tokens;
  for (const Reading& reading : readings) {
    const auto all_but_last = reading.tokens.first(reading.tokens.size() - 1);
    shared = {shared.begin(), std::ranges::mismatch(shared, all_but_last).in1};
  }
  // A lone text's last tokens need no pass of their own.
  if (readings.size() == 1) shared = shared.first(shared.size() / classifier_pass_tokens * classifier_pass_tokens);

  KvCache cache = take_cache(readings);
  BlockTable blocks;
  make_writable(cache, blocks, 0, shared.size());
  for (std::size_t first = 0; first < shared.size(); first += classifier_pass_tokens) {
    const auto chunk = shared.subspan(first, std::min(classifier_pass_tokens, shared.size() - first));
    forward({{{chunk, first, blocks, 0, long_sequence}}}, cache);
  }
  while (!readings.empty()) {
    std::size_t count = 1;
    for (std::size_t rows = readings[0].tokens.size() - shared.size();
         count < std::min(readings.size(), classifier_pass_texts); ++count) {
      rows += readings[count].tokens.size() - shared.size();
      if (rows > classifier_pass_tokens) break;
    }
    read_ends(readings.first(count), {.tokens = shared, .long_sequence = long_sequence}, blocks, cache);
    readings = readings.subspan(count);
  }
  cache.release(blocks);
  const std::size_t used_blocks = cache.total_blocks() - 2 * classifier_pass_texts;
  if (used_blocks * block_bytes() <= max_idle_cache_bytes) idle_cache_.emplace(std::move(cache));
}

void SequenceClassifier::read_ends(std::span<const Reading> readings, const Segment& context, const BlockTable& blocks,
                                   KvCache& cache) {
  const std::size_t first = context.tokens.size();
  std::vector<BlockTable> tables;
  tables.reserve(readings.size());
  Batch batch{.mask = spec().bidirectional ? Mask::bidirectional : Mask::causal};
  for (const Reading& reading : readings) {
    BlockTable& table = tables.emplace_back(cache.share(blocks));
    make_writable(cache, table, first, reading.tokens.size());
    batch.segments.push_back(
        {reading.tokens.subspan(first), first, table, 1, context.long_sequence, reading.second_text});
  }
  apply_head(forward(batch, cache), readings);
  for (BlockTable& table : tables) cache.release(table);
}

kernels::ConstMatrix SequenceClassifier::forward(const Batch& batch, KvCache& cache) {
  for (const Segment& segment : batch.segments) computed_tokens_ += segment.tokens.size();
  return transformer_.forward(batch, cache);
}

void SequenceClassifier::apply_head(kernels::ConstMatrix hidden, std::span<const Reading> readings) {
  std::vector<float> values(hidden.rows * hidden.columns);
  for (std::size_t row = 0; row < hidden.rows; ++row) {
    kernels::normalize(hidden.row(row), spec().norm == Norm::layer, spec().norm_epsilon, output_norm_.gain,
                       output_norm_.bias, std::span{values}.subspan(row * hidden.columns, hidden.columns));
  }
  if (pooler_ != Pooler::none) {
    values = apply(pooler_layer_, values);
    for (float& value : values) value = pooler_ == Pooler::tanh ? std::tanh(value) : std::max(value, 0.0F);
  }
  values = apply(scores_, values);
  const std::size_t labels = scores_.matrix.outputs();
  for (std::size_t row = 0; row < readings.size(); ++row) {
    const auto of_row = std::span{values}.subspan(row * labels, labels);
    readings[row].logits->assign(of_row.begin(), of_row.end());
  }
}

std::vector<float> SequenceClassifier::apply(const Linear& linear, std::span<const float> rows) {
  const std::size_t width = spec().width;
  const std::size_t count = rows.size() / width;
  const std::size_t outputs = linear.matrix.outputs();
  head_input_.reset(count, {&linear.matrix});
  head_input_.set(0, 0, {rows.data(), count, width, width});
  std::vector<float> out(count * outputs);
  multiply(head_input_, {{linear, {out.data(), count, outputs, outputs}}}, pool_);
  return out;
}

}  // namespace slipway
