#include "release/source_digest.h"

#include <nlohmann/json.hpp>

#include <vector>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/thread_pool.h"

namespace slipway {
namespace {

std::string tensor_digest(const Tensor& tensor, Progress& progress) {
  Hasher hasher;
  std::vector<std::byte> buffer;
  for (std::size_t done = 0; done < tensor.values();) {
    throw_if_interrupted();
    const Rect piece = tensor.piece_from(done);
    buffer.resize(stored_bytes(tensor.dtype(), piece.values()));
    tensor.read(piece, buffer);
    hasher.update(buffer);
    done += piece.values();
    progress.advance(piece.values());
  }
  return hasher.finish();
}

}  // namespace

std::string checkpoint_digest(const Checkpoint& checkpoint, std::size_t threads) {
  std::uint64_t values = 0;
  for (const NamedTensor& named : checkpoint.tensors) values += named.tensor.values();
  Progress progress{"hashing the source", values, Progress::Unit::share};
  std::vector<std::string> digests(checkpoint.tensors.size());
  // A merged tensor is converted from its values before rounding.
  ThreadPool{threads}.for_each(digests.size(), [&](std::size_t index) {
    digests[index] = tensor_digest(checkpoint.tensors[index].tensor.unrounded(), progress);
  });

  Json parts = Json::array({checkpoint.format, checkpoint.dequantized_bits});
  parts.push_back(checkpoint.config ? *checkpoint.config : Json{});
  for (std::size_t index = 0; index < digests.size(); ++index) {
    const auto& [name, tensor, same_as] = checkpoint.tensors[index];
    parts.push_back(Json::array({name, info(tensor.dtype()).name, tensor.shape(), same_as, digests[index]}));
  }
  for (const auto& [name, action, reason] : checkpoint.consumed) parts.push_back(Json::array({name, action, reason}));
  for (const auto& [name, file] : checkpoint.files) parts.push_back(Json::array({name, sha256_of(read_all(*file))}));
  return sha256_of(dump_json(parts));
}

}  // namespace slipway
