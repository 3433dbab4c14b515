#include "engine/products.h"

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "kernels/elementwise.h"

namespace slipway {
namespace {

using kernels::group_outputs;
using kernels::Matrix;
using kernels::Operand;

constexpr std::size_t max_tile_rows = 384;

/// Some rows times one group of outputs.
class Tile {
 public:
  /// Returns the part that holds real outputs.
  Matrix compute(const Operand& input, std::size_t first_row, std::size_t rows, const Linear& linear,
                 std::size_t group) {
    rows_ = rows;
    input.multiply(first_row, linear.matrix, group, values());
    const std::size_t first = group * group_outputs;
    const Matrix result{values_, rows, std::min(group_outputs, linear.matrix.outputs() - first), group_outputs};
    if (!linear.bias.empty())
      kernels::add_bias(result, std::span{linear.bias}.subspan(first, result.columns), false, result);
    return result;
  }

  std::span<float> values() { return {values_, rows_ * group_outputs}; }

 private:
  alignas(64) float values_[max_tile_rows * group_outputs];
  std::size_t rows_;
};

/// Calls `work(first_row, rows, group)` for every tile. Each band of rows stays in the second-level cache while the
/// weights stream past it. A task takes neighbouring groups so that the stream is long, and tasks shrink so that the
/// threads end together.
template <typename Work>
void for_each_tile(const Operand& input, std::size_t groups, ThreadPool& pool, const Work& work) {
  constexpr std::size_t band_bytes = 400 << 10;
  const std::size_t fitting = band_bytes / input.row_bytes() / kernels::row_alignment * kernels::row_alignment;
  const std::size_t bands = divide_up(input.rows(), std::clamp<std::size_t>(fitting, 48, max_tile_rows));
  const std::size_t band_rows = round_up(divide_up(input.rows(), bands), kernels::row_alignment);
  const std::size_t tiles = divide_up(input.rows(), band_rows) * groups;
  std::vector<std::size_t> starts{0};
  while (starts.back() < tiles) starts.push_back(starts.back() + divide_up(tiles - starts.back(), 3 * pool.size()));
  pool.for_each(starts.size() - 1, [&](std::size_t task) {
    for (std::size_t tile = starts[task]; tile < starts[task + 1]; ++tile) {
      const std::size_t first_row = tile / groups * band_rows;
      work(first_row, std::min(band_rows, input.rows() - first_row), tile % groups);
    }
  });
}

}  // namespace

void multiply(const Operand& input, std::initializer_list<Product> products, ThreadPool& pool) {
  std::size_t groups = 0;
  for (const Product& product : products) groups += product.linear.matrix.groups();
  for_each_tile(input, groups, pool, [&](std::size_t first_row, std::size_t rows, std::size_t group) {
    const Product* product = products.begin();
    while (group >= product->linear.matrix.groups()) group -= (product++)->linear.matrix.groups();
    Tile tile;
    const Matrix result = tile.compute(input, first_row, rows, product->linear, group);
    kernels::add_bias(result, {}, product->accumulate,
                      product->out.part(first_row, rows, group * group_outputs, result.columns));
  });
}

void expand(const Operand& input, const LayerWeights& layer, Activation activation, Operand& out, ThreadPool& pool) {
  const auto activate = activation == Activation::silu   ? kernels::silu
                        : activation == Activation::gelu ? kernels::gelu
                                                         : kernels::gelu_tanh;
  out.reset(input.rows(), {&layer.down.matrix});
  for_each_tile(input, layer.up.matrix.groups(), pool, [&](std::size_t first_row, std::size_t rows, std::size_t group) {
    Tile activated;
    Tile factors;
    const Matrix result = activated.compute(input, first_row, rows, layer.gate ? *layer.gate : layer.up, group);
    if (layer.gate) factors.compute(input, first_row, rows, layer.up, group);
    activate(activated.values(), layer.gate ? factors.values() : std::span<float>{});
    out.set(first_row, group * group_outputs, result);
  });
}

}  // namespace slipway
