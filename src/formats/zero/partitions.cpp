#include "formats/zero/partitions.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

using SharedVectors = std::shared_ptr<const std::vector<Tensor>>;

/// A tensor whose values are `piece` of them from `offset` on in the first vector, then in the second, and so on.
Tensor gathered(SharedVectors vectors, std::size_t offset, std::size_t piece, const Shape& shape) {
  const DType dtype = vectors->front().dtype();
  const auto read_run = [=, vectors = std::move(vectors)](std::size_t first, std::span<std::byte> out) {
    while (!out.empty()) {
      const std::size_t count = std::min(piece - first % piece, out.size() / stored_bytes(dtype, 1));
      (*vectors)[first / piece].read({0, 1, offset + first % piece, count}, out.first(stored_bytes(dtype, count)));
      out = out.subspan(stored_bytes(dtype, count));
      first += count;
    }
  };
  const std::size_t columns = shape.empty() ? 1 : shape.back();
  return {dtype, shape, [=](const Rect& rect, std::span<std::byte> out) {
            const std::size_t runs = rect.columns == columns ? 1 : rect.rows;
            const std::size_t run_bytes = out.size() / runs;
            for (std::size_t run = 0; run < runs; ++run) {
              read_run((rect.row + run) * columns + rect.column, out.subspan(run * run_bytes, run_bytes));
            }
          }};
}

/// Cuts the parameters out of vectors of one length. What is left over must vanish in rounding up to `alignment`.
std::vector<NamedTensor> cut(const std::vector<ParameterShape>& parameters, std::vector<Tensor> equal_vectors,
                             std::size_t alignment) {
  const auto vectors = std::make_shared<const std::vector<Tensor>>(std::move(equal_vectors));
  const std::size_t held = vectors->front().values();
  std::vector<NamedTensor> tensors;
  std::size_t offset = 0;
  for (const auto& [name, shape] : parameters) {
    const std::size_t piece = divide_up(checked_bytes(DType::u8, shape), vectors->size());
    if (piece > held - offset) {
      throw Error{Kind::bad_input, "the ranks' values end before {:?} does; the files are not all from one save", name};
    }
    tensors.push_back({name, gathered(vectors, offset, piece, shape)});
    offset += piece;
  }
  if (round_up(offset, alignment) != round_up(held, alignment)) {
    throw Error{Kind::bad_input,
                "the parameters take {} values where {} are stored; the files are not all from one save", offset, held};
  }
  return tensors;
}

}  // namespace

std::vector<NamedTensor> join_group(const std::vector<ParameterShape>& parameters, std::vector<Tensor> slices) {
  const std::size_t alignment = 2 * slices.size();
  return cut(parameters, {concatenate(std::move(slices))}, alignment);
}

std::vector<NamedTensor> join_pieces(const std::vector<ParameterShape>& parameters, std::vector<Tensor> ranks) {
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].shape().size() != 1) throw Error{Kind::bad_input, "the piece of rank {} is not a vector", rank};
    if (ranks[rank].values() == ranks[0].values() && ranks[rank].dtype() == ranks[0].dtype()) continue;
    throw Error{Kind::bad_input,
                "rank {} holds {} {} values where rank 0 holds {} {}; they are not from one save",
                rank,
                ranks[rank].values(),
                ranks[rank].dtype(),
                ranks[0].values(),
                ranks[0].dtype()};
  }
  return cut(parameters, std::move(ranks), 1);
}

}  // namespace slipway
