#include "engine/transformer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/products.h"
#include "kernels/elementwise.h"

namespace slipway {

using kernels::ConstMatrix;
using kernels::Matrix;

namespace {

// In f32, like the angles, because that is how transformers computes them and so how models are trained.
std::vector<float> rotary_frequencies(const ModelSpec& spec) {
  std::vector<float> frequencies(spec.positions == Positions::rotary ? spec.rotary_size / 2 : 0);
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(frequencies.size());
    frequencies[i] = 1 / std::pow(static_cast<float>(spec.rotary_base), exponent);
  }
  return frequencies;
}

std::span<float> scratch_row(std::size_t size) {
  thread_local std::vector<float> values;
  values.resize(size);
  return values;
}

}  // namespace

Transformer::Transformer(ModelSpec spec, std::unique_ptr<Weights> weights, ThreadPool& pool)
    : spec_{std::move(spec)},
      weights_{std::move(weights)},
      pool_{pool},
      rotary_frequencies_{rotary_frequencies(spec_)} {}

template <typename Work>
void Transformer::for_each_row(std::size_t rows, const Work& work) {
  // Whole operand tiles, and about a KV block, so that threads seldom write to the same cache line.
  constexpr std::size_t task_rows = 8 * kernels::row_alignment;
  pool_.for_each(divide_up(rows, task_rows), [&](std::size_t task) {
    for (std::size_t row = task * task_rows; row < std::min(rows, (task + 1) * task_rows); ++row) work(row);
  });
}

ConstMatrix Transformer::forward(const Batch& batch, KvCache& cache) {
  begin(batch);
  for_each_row(rows_.size(), [&](std::size_t row) { embed(row); });
  for (std::size_t index = 0; index < spec_.layers && !rows_.empty(); ++index) {
    const LayerWeights& layer = weights_->layer(index);

    input_.reset(rows_.size(), {&layer.query.matrix, &layer.key.matrix, &layer.value.matrix});
    normalize(hidden_, layer.attention_norm);
    multiply(input_, {{layer.query, queries_}, {layer.key, keys_}, {layer.value, values_}}, pool_);
    store_keys_and_values(index, cache);
    // Once its last key is stored, an unwanted token has no more effect on anything.
    if (index + 1 == spec_.layers) keep_wanted_rows();
    if (rows_.empty()) break;

    attend(index, cache);
    input_.reset(rows_.size(), {&layer.attention_output.matrix});
    for_each_row(rows_.size(),
                 [&](std::size_t row) { input_.set(row, 0, attended_.part(row, 1, 0, attended_.columns)); });
    multiply(input_, {{layer.attention_output, hidden_, true}}, pool_);

    input_.reset(rows_.size(), {&layer.up.matrix, &(layer.gate ? *layer.gate : layer.up).matrix});
    normalize(hidden_, layer.mlp_norm);
    expand(input_, layer, spec_.activation, expanded_, pool_);
    multiply(expanded_, {{layer.down, hidden_, true}}, pool_);
  }
  return hidden_.part(0, rows_.size(), 0, spec_.width);
}

void Transformer::logits(ConstMatrix hidden, std::span<float> out) {
  const Matrix all{out.data(), hidden.rows, spec_.vocabulary_size, spec_.vocabulary_size};
  for (std::size_t first = 0; first < all.columns && all.rows > 0;) {
    const Linear& head = weights_->head_from(first);
    if (first == 0) {
      input_.reset(hidden.rows, {&head.matrix});
      normalize(hidden, weights_->output_norm());
    }
    multiply(input_, {{head, all.part(0, all.rows, first, head.matrix.outputs())}}, pool_);
    first += head.matrix.outputs();
  }
}

void Transformer::begin(const Batch& batch) {
  rows_.clear();
  for (const Segment& segment : batch.segments) {
    const std::size_t end = segment.first_position + segment.tokens.size();
    for (std::size_t position = segment.first_position; position < end; ++position) {
      rows_.push_back(
          {&segment, position, batch.mask == Mask::causal ? position + 1 : end, position + segment.outputs >= end});
    }
  }
  const std::size_t query_width = spec_.heads * spec_.head_size;
  const std::size_t key_width = spec_.kv_heads * spec_.head_size;
  const std::pair<Matrix*, std::size_t> widths[] = {
      {&hidden_, spec_.width},  {&angles_, 2 * rotary_frequencies_.size()},
      {&queries_, query_width}, {&keys_, key_width},
      {&values_, key_width},    {&attended_, query_width}};
  std::size_t floats = 0;
  for (const auto& [matrix, width] : widths) floats += rows_.size() * round_up(width, 16);
  memory_.reserve(floats * sizeof(float));
  auto* next = memory_.data<float>();
  for (const auto& [matrix, width] : widths) {
    *matrix = {next, rows_.size(), width, round_up(width, 16)};
    next += matrix->rows * matrix->stride;
  }
}

void Transformer::embed(std::size_t row) {
  const auto& [segment, position, visible_tokens, wanted] = rows_[row];
  weights_->look_up(Role::token_embedding, segment->tokens[position - segment->first_position], hidden_.row(row));
  if (spec_.positions == Positions::learned) {
    const std::span<float> place = scratch_row(spec_.width);
    weights_->look_up(Role::position_embedding, position, place);
    const Matrix embedded = hidden_.part(row, 1, 0, spec_.width);
    kernels::add_bias(embedded, place, false, embedded);
  }
  const std::size_t pairs = rotary_frequencies_.size();
  for (std::size_t i = 0; i < pairs; ++i) {
    const float angle = static_cast<float>(position) * rotary_frequencies_[i];
    angles_.row(row)[i] = std::cos(angle);
    angles_.row(row)[pairs + i] = std::sin(angle);
  }
}

void Transformer::normalize(ConstMatrix hidden, const NormWeights& norm) {
  for_each_row(input_.rows(), [&](std::size_t row) {
    const std::span<float> normal = scratch_row(spec_.width);
    kernels::normalize(hidden.row(row), spec_.norm == Norm::layer, spec_.norm_epsilon, norm.gain, norm.bias, normal);
    input_.set(row, 0, {normal.data(), 1, normal.size(), normal.size()});
  });
}

void Transformer::store_keys_and_values(std::size_t layer, const KvCache& cache) {
  for_each_row(rows_.size(), [&](std::size_t row) {
    for (std::size_t head = 0; head < spec_.heads; ++head) {
      kernels::rotate(angles_.row(row), &queries_.row(row)[head * spec_.head_size]);
    }
    for (std::size_t head = 0; head < spec_.kv_heads; ++head) {
      float* key = &keys_.row(row)[head * spec_.head_size];
      kernels::rotate(angles_.row(row), key);
      kernels::store_token(cache.head(layer, head, rows_[row].segment->blocks), rows_[row].position, key,
                           &values_.row(row)[head * spec_.head_size]);
    }
  });
}

void Transformer::keep_wanted_rows() {
  std::size_t kept = 0;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (!rows_[row].wanted) continue;
    if (kept != row) {
      rows_[kept] = rows_[row];
      for (const Matrix& matrix : {hidden_, queries_}) std::ranges::copy(matrix.row(row), matrix.row(kept).begin());
    }
    ++kept;
  }
  rows_.resize(kept);
}

void Transformer::attend(std::size_t layer, const KvCache& cache) {
  // A task is a run of one segment's rows, with all the query heads that share one KV head.
  constexpr std::size_t run_rows = 12;
  std::vector<std::size_t> starts;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (row == 0 || rows_[row].segment != rows_[row - 1].segment || row - starts.back() == run_rows)
      starts.push_back(row);
  }
  const std::size_t runs = starts.size();
  starts.push_back(rows_.size());
  const std::size_t sharing = spec_.heads / spec_.kv_heads;
  const float scale = 1 / std::sqrt(static_cast<float>(spec_.head_size));
  pool_.for_each(spec_.kv_heads * runs, [&](std::size_t task) {
    const std::size_t kv_head = task / runs;
    const std::size_t run = runs - 1 - task % runs;  // The longest first, so that the threads end together.
    thread_local std::vector<kernels::Query> queries;
    queries.clear();
    for (std::size_t row = starts[run]; row < starts[run + 1]; ++row) {
      for (std::size_t head = kv_head * sharing; head < (kv_head + 1) * sharing; ++head) {
        const std::size_t column = head * spec_.head_size;
        queries.push_back({&queries_.row(row)[column], rows_[row].visible_tokens, &attended_.row(row)[column]});
      }
    }
    kernels::attend(queries, cache.head(layer, kv_head, rows_[starts[run]].segment->blocks), scale);
  });
}

}  // namespace slipway
