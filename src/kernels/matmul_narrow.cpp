#include "kernels/matmul_narrow.h"

#include <algorithm>

#include "kernels/matmul.h"
#include "kernels/read_ahead.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_narrow.cpp"
#include <hwy/foreach_target.h>

#include "kernels/activation_blocks-inl.h"
#include "kernels/dot-inl.h"
#include "kernels/narrow_weights-inl.h"

HWY_BEFORE_NAMESPACE();
namespace slipway::kernels::HWY_NAMESPACE {
namespace {

/// 32 activations. The totals are sums of the rounded values, which the weights' offsets multiply.
struct QuadBlock {
  std::int32_t quads[narrow_block_quads];
  float scale;
  float total;
  float half_totals[2];

  HWY_INLINE void put_codes(std::size_t first, Ints codes) { store_quads(codes, quads + first / 4); }
  HWY_INLINE void put_scale(float value, std::int32_t first_sum, std::int32_t second_sum) {
    scale = value;
    // As floats, since the codes of NaN could overflow an integer.
    total = value * (static_cast<float>(first_sum) + static_cast<float>(second_sum));
    half_totals[0] = value * static_cast<float>(first_sum);
    half_totals[1] = value * static_cast<float>(second_sum);
  }
};

std::size_t narrow_row_bytes(std::size_t inputs) { return inputs / narrow_block_values * sizeof(QuadBlock); }

void set_narrow_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                     std::byte* operand) {
  round_to_blocks<QuadBlock>(values, first_row, first_input, inputs, operand);
}

/// The runs and the dots of a tile take the registers, so its f32 sums stay in the first cache.
constexpr std::size_t narrow_tile_rows = tile_rows * tile_vectors / 4;
constexpr std::size_t narrow_tile_vectors = 2;
/// So many blocks are unpacked at a time, to stay in the first cache while all rows pass them.
constexpr std::size_t panel_blocks = 16;

template <std::size_t Rows, std::size_t Vectors, typename Weights>
HWY_INLINE void add_narrow_block(const QuadBlock* rows, const Weights& weights, float* out) {
  constexpr std::size_t part_quads = narrow_block_quads / Weights::parts;
  constexpr std::size_t run = std::min(part_quads, run_quads(Weights::bits));
  for_tile<Weights::parts, 1>([&](std::size_t part, std::size_t /*unused*/) SLIPWAY_INLINE {
    Ints runs[Rows][Vectors];
    Ints dots[Rows][Vectors];
    for_tile<part_quads / run, run>([&](std::size_t run_index, std::size_t step) SLIPWAY_INLINE {
      const std::size_t quad = part * part_quads + run_index * run + step;
      Ints right[Vectors];
      for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
        if (r == 0) right[v] = weights.codes(quad, v);
        runs[r][v] = add_to_run(step == 0 ? hn::Zero(di) : runs[r][v], right[v], hn::Set(di, rows[r].quads[quad]));
        pin(runs[r][v]);
        if (step + 1 < run) return;
        dots[r][v] = run_index == 0 ? run_total(runs[r][v]) : hn::Add(dots[r][v], run_total(runs[r][v]));
        pin(dots[r][v]);
      });
    });
    Floats scales[Vectors];
    Floats offsets[Vectors];
    for_tile<Rows, Vectors>([&](std::size_t r, std::size_t v) SLIPWAY_INLINE {
      if (r == 0) scales[v] = weights.scale(part, v);
      if (r == 0) offsets[v] = weights.offset(part, v);
      float* sum = out + r * group_outputs + v * lanes;
      const float total = Weights::parts == 1 ? rows[r].total : rows[r].half_totals[part];
      const Floats moved = hn::MulAdd(offsets[v], hn::Set(df, total), hn::Load(df, sum));
      hn::Store(hn::MulAdd(hn::ConvertTo(df, dots[r][v]), hn::Mul(scales[v], hn::Set(df, rows[r].scale)), moved), df,
                sum);
    });
  });
}

/// One row uses each weight once, so it reads them as they are packed.
template <typename Group>
HWY_NOINLINE void multiply_one_row(const QuadBlock* HWY_RESTRICT row, std::span<const Group> groups,
                                   float* HWY_RESTRICT out) {
  ReadAhead ahead{std::as_bytes(groups), 1, groups.size() * Group::block_count};
  for (const Group& group : groups) {
    for (std::size_t block = 0; block < Group::block_count; ++block, row += row_alignment) {
      ahead.step();
      for (std::size_t column = 0; column < group_outputs; column += lanes) {
        add_narrow_block<1, 1>(row, PackedBlock<Group>{group, block, column}, out + column);
      }
    }
  }
}

/// Rows [first_row, end_row), which are a whole number of tiles. `operand` starts at the panel's first block.
template <std::size_t Rows, typename Weights>
HWY_NOINLINE void multiply_panel(const QuadBlock* HWY_RESTRICT operand, std::size_t row_blocks, std::size_t first_row,
                                 std::size_t end_row, std::span<const Weights> panel, float* HWY_RESTRICT out,
                                 ReadAhead& ahead) {
  ReadAhead reader = ahead;  // A copy can live in registers.
  for (std::size_t row = first_row; row < end_row; row += Rows) {
    const QuadBlock* rows = operand + (row - row % row_alignment) * row_blocks + row % row_alignment;
    for (const Weights& weights : panel) {
      reader.step();
      add_narrow_block<Rows, narrow_tile_vectors>(rows, weights, out + row * group_outputs);
      rows += row_alignment;
    }
  }
  ahead = reader;
}

template <typename Group>
HWY_NOINLINE void multiply_rows(const QuadBlock* operand, std::span<const Group> groups, std::span<float> out) {
  using Weights = UnpackedBlock<Group::bits, Group::parts, narrow_tile_vectors>;
  constexpr std::size_t tile_columns = narrow_tile_vectors * lanes;
  const std::size_t blocks = groups.size() * Group::block_count;
  const std::size_t rows = out.size() / group_outputs;
  const std::size_t left = rows % narrow_tile_rows;
  ReadAhead ahead{std::as_bytes(groups), divide_up(rows, narrow_tile_rows) * group_outputs / tile_columns, blocks};
  Weights unpacked[panel_blocks];
  for (std::size_t first = 0; first < blocks; first += panel_blocks) {
    const std::span<const Weights> panel{unpacked, std::min(panel_blocks, blocks - first)};
    const QuadBlock* inputs = operand + first * row_alignment;
    for (std::size_t column = 0; column < group_outputs; column += tile_columns) {
      for (std::size_t block = first; block < first + panel.size(); ++block) {
        unpacked[block - first].fill(
            PackedBlock<Group>{groups[block / Group::block_count], block % Group::block_count, column});
      }
      multiply_panel<narrow_tile_rows>(inputs, blocks, 0, rows - left, panel, &out[column], ahead);
      if (left == 0) continue;
      with_constant<narrow_tile_rows - 1>(left, [&]<std::size_t Rows>() {
        multiply_panel<Rows>(inputs, blocks, rows - left, rows, panel, &out[column], ahead);
      });
    }
  }
}

void multiply_narrow(const std::byte* operand, std::size_t first_row, std::size_t inputs, WeightFormat format,
                     const std::byte* group, std::span<float> out) {
  const QuadBlock* rows = reinterpret_cast<const QuadBlock*>(operand) + first_row * (inputs / narrow_block_values);
  std::ranges::fill(out, 0.0F);
  with_narrow_group(format, [&]<typename Group>() {
    const std::span groups{reinterpret_cast<const Group*>(group), inputs / Group::values};
    if (out.size() == group_outputs) {
      multiply_one_row(rows, groups, out.data());
    } else {
      multiply_rows(rows, groups, out);
    }
  });
}

}  // namespace
}  // namespace slipway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace slipway::kernels {

HWY_EXPORT(narrow_row_bytes);
HWY_EXPORT(set_narrow_rows);
HWY_EXPORT(multiply_narrow);

std::size_t narrow_row_bytes(std::size_t inputs) { return HWY_DYNAMIC_DISPATCH(narrow_row_bytes)(inputs); }

void set_narrow_rows(ConstMatrix values, std::size_t first_row, std::size_t first_input, std::size_t inputs,
                     std::byte* operand) {
  HWY_DYNAMIC_DISPATCH(set_narrow_rows)(values, first_row, first_input, inputs, operand);
}

void multiply_narrow(const std::byte* operand, std::size_t first_row, std::size_t inputs, WeightFormat format,
                     const std::byte* group, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(multiply_narrow)(operand, first_row, inputs, format, group, out);
}

}  // namespace slipway::kernels
#endif
