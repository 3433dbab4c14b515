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

/// The cosines, then the sines.
void fill_angles(const Rotation& rotation, std::size_t position, std::span<float> angles) {
  const std::size_t pairs = rotation.frequencies.size();
  for (std::size_t i = 0; i < pairs; ++i) {
    const float angle = static_cast<float>(position) * rotation.frequencies[i];
    angles[i] = std::cos(angle) * rotation.amplitude;
    angles[pairs + i] = std::sin(angle) * rotation.amplitude;
  }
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
      short_rotation_{rotation(spec_, false, false)},
      long_rotation_{rotation(spec_, false, true)},
      sliding_rotation_{spec_.sliding_rotary_base != 0 ? rotation(spec_, true, false) : Rotation{}} {}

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
    set_input(hidden_, layer.attention_norm, spec_.normalizes_residual);
    multiply(input_, {{layer.query, queries_}, {layer.key, keys_}, {layer.value, values_}}, pool_);
    store_keys_and_values(index, layer, cache);
    // Once its last key is stored, an unwanted token has no more effect on anything.
    if (index + 1 == spec_.layers) keep_wanted_rows();
    if (rows_.empty()) break;

    attend(index, cache);
    if (spec_.parallel_mlp) start_mlp(layer, layer.attention_norm);
    input_.reset(rows_.size(), {&layer.attention_output.matrix});
    for_each_row(rows_.size(),
                 [&](std::size_t row) { input_.set(row, 0, attended_.part(row, 1, 0, attended_.columns)); });
    add_to_residual(input_, layer.attention_output, layer.post_attention_norm);

    if (!spec_.parallel_mlp) start_mlp(layer, layer.mlp_norm);
    add_to_residual(expanded_, layer.down, layer.post_mlp_norm);
  }
  return hidden_.part(0, rows_.size(), 0, spec_.width);
}

void Transformer::logits(ConstMatrix hidden, std::span<float> out) {
  const Matrix all{out.data(), hidden.rows, spec_.vocabulary_size, spec_.vocabulary_size};
  for (std::size_t first = 0; first < all.columns && all.rows > 0;) {
    const Linear& head = weights_->head_from(first);
    if (first == 0) {
      input_.reset(hidden.rows, {&head.matrix});
      set_input(hidden, weights_->output_norm(), false);
    }
    multiply(input_, {{head, all.part(0, all.rows, first, head.matrix.outputs())}}, pool_);
    first += head.matrix.outputs();
  }
  if (spec_.logit_softcap == 0) return;
  pool_.for_each(all.rows, [&](std::size_t row) { kernels::soft_cap(all.row(row), spec_.logit_softcap); });
}

void Transformer::begin(const Batch& batch) {
  rows_.clear();
  for (const Segment& segment : batch.segments) {
    const std::size_t end = segment.first_position + segment.tokens.size();
    for (std::size_t position = segment.first_position; position < end; ++position) {
      const bool causal = batch.mask == Mask::causal;
      const std::size_t rank = causal ? end - 1 - position : position - segment.first_position;
      rows_.push_back({&segment, position, causal ? position + 1 : end, rank < segment.outputs});
    }
  }
  const std::size_t query_width = spec_.heads * spec_.head_size;
  const std::size_t key_width = spec_.kv_heads * spec_.head_size;
  const std::pair<Matrix*, std::size_t> widths[] = {{&hidden_, spec_.width},
                                                    {&angles_, 2 * short_rotation_.frequencies.size()},
                                                    {&sliding_angles_, 2 * sliding_rotation_.frequencies.size()},
                                                    {&queries_, query_width},
                                                    {&keys_, key_width},
                                                    {&values_, key_width},
                                                    {&attended_, query_width},
                                                    {&branch_, spec_.post_norms ? spec_.width : 0}};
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
  if (spec_.embedding_scale != 1) {
    for (float& value : hidden_.row(row)) value *= spec_.embedding_scale;
  }
  const auto add = [&](Role table, std::size_t index) {
    const std::span<float> addend = scratch_row(spec_.width);
    weights_->look_up(table, index, addend);
    const Matrix embedded = hidden_.part(row, 1, 0, spec_.width);
    kernels::add_bias(embedded, addend, false, embedded);
  };
  if (spec_.segment_types > 0) {
    add(Role::segment_embedding, spec_.segment_types > 1 && position >= segment->second_text ? 1 : 0);
  }
  if (spec_.positions == Positions::learned) add(Role::position_embedding, position);
  fill_angles(segment->long_sequence ? long_rotation_ : short_rotation_, position, angles_.row(row));
  fill_angles(sliding_rotation_, position, sliding_angles_.row(row));
}

void Transformer::normalize(std::span<const float> in, const NormWeights& norm, std::span<float> out) const {
  kernels::normalize(in, spec_.norm == Norm::layer, spec_.norm_epsilon, norm.gain, norm.bias, out);
}

void Transformer::set_input(ConstMatrix hidden, const NormWeights& norm, bool replaces_residual) {
  for_each_row(input_.rows(), [&](std::size_t row) {
    const std::span<float> normal = scratch_row(spec_.width);
    normalize(hidden.row(row), norm, normal);
    if (replaces_residual) std::ranges::copy(normal, hidden_.row(row).begin());
    input_.set(row, 0, {normal.data(), 1, normal.size(), normal.size()});
  });
}

void Transformer::store_keys_and_values(std::size_t index, const LayerWeights& layer, const KvCache& cache) {
  const Matrix angles = spec_.slides(index) && sliding_angles_.columns > 0 ? sliding_angles_ : angles_;
  for_each_row(rows_.size(), [&](std::size_t row) {
    const auto turned = [&](const Matrix& heads, std::size_t head, const NormWeights& norm) {
      const std::span<float> values = heads.row(row).subspan(head * spec_.head_size, spec_.head_size);
      if (spec_.query_key_norm) normalize(values, norm, values);
      kernels::rotate(angles.row(row), values.data());
      return values.data();
    };
    for (std::size_t head = 0; head < spec_.heads; ++head) turned(queries_, head, layer.query_norm);
    for (std::size_t head = 0; head < spec_.kv_heads; ++head) {
      kernels::store_token(cache.head(index, head, rows_[row].segment->blocks), rows_[row].position,
                           turned(keys_, head, layer.key_norm), &values_.row(row)[head * spec_.head_size]);
    }
  });
}

void Transformer::start_mlp(const LayerWeights& layer, const NormWeights& norm) {
  input_.reset(rows_.size(), {&layer.up.matrix, &(layer.gate ? *layer.gate : layer.up).matrix});
  set_input(hidden_, norm, spec_.normalizes_residual);
  expand(input_, layer, spec_.activation, expanded_, pool_);
}

void Transformer::add_to_residual(const kernels::Operand& input, const Linear& linear, const NormWeights& post_norm) {
  multiply(input, {spec_.post_norms ? Product{linear, branch_} : Product{linear, hidden_, true}}, pool_);
  if (!spec_.post_norms) return;
  for_each_row(rows_.size(), [&](std::size_t row) {
    normalize(branch_.row(row), post_norm, branch_.row(row));
    kernels::add_bias(branch_.part(row, 1, 0, spec_.width), {}, true, hidden_.part(row, 1, 0, spec_.width));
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
  // A task is a run of rows that begin with the same blocks, such as a prompt's or its candidates', with all the query
  // heads that share one KV head. It reads those blocks once, so runs are as long as leaves work for every thread.
  constexpr std::size_t run_queries = 96;
  const std::size_t sharing = spec_.heads / spec_.kv_heads;
  const std::size_t run_rows = std::min(std::max<std::size_t>(12, run_queries / sharing / 6 * 6),
                                        divide_up(rows_.size(), divide_up(pool_.size(), spec_.kv_heads)));
  std::vector<std::size_t> starts;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const bool related = row > 0 && rows_[row].segment->blocks[0] == rows_[row - 1].segment->blocks[0];
    if (!related || row - starts.back() == run_rows) starts.push_back(row);
  }
  const std::size_t runs = starts.size();
  starts.push_back(rows_.size());
  const kernels::Scoring scoring{
      spec_.attention_scale != 0 ? spec_.attention_scale : 1 / std::sqrt(static_cast<float>(spec_.head_size)),
      spec_.attention_softcap};
  const std::size_t window = spec_.slides(layer) ? spec_.sliding_window : SIZE_MAX;
  pool_.for_each(spec_.kv_heads * runs, [&](std::size_t task) {
    const std::size_t kv_head = task / runs;
    const std::size_t run = runs - 1 - task % runs;  // The longest first, so that the threads end together.
    thread_local std::vector<kernels::Query> queries;
    queries.clear();
    for (std::size_t row = starts[run]; row < starts[run + 1]; ++row) {
      const std::size_t first_token = rows_[row].position - std::min(rows_[row].position, window - 1);
      const kernels::PagedHead paged = cache.head(layer, kv_head, rows_[row].segment->blocks);
      for (std::size_t head = kv_head * sharing; head < (kv_head + 1) * sharing; ++head) {
        const std::size_t column = head * spec_.head_size;
        queries.push_back(
            {paged, &queries_.row(row)[column], rows_[row].visible_tokens, &attended_.row(row)[column], first_token});
      }
    }
    kernels::attend(queries, scoring);
  });
}

}  // namespace slipway
