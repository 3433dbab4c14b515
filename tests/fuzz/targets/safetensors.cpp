#include <algorithm>
#include <cstdint>
#include <cstring>
#include <filesystem>

#include "formats/planned_bytes.h"
#include "formats/safetensors/reader.h"
#include "formats/safetensors/writer.h"
#include "formats/shard_index.h"
#include "fuzz/harness.h"

namespace slipway::fuzz {
namespace {

void check_index(std::string_view input) {
  for (const std::string& shard : read_shard_index(*strict_file(input)).shards) {
    const std::string path = (std::filesystem::path{"/model"} / shard).lexically_normal();
    require(path.starts_with("/model/") && !path.contains('\0'), "a shard lies in the model's folder");
  }
}

void check_file(std::string_view input) {
  const SharedBytes file = strict_file(input);
  const std::vector<NamedTensor> tensors = read_safetensors(file);
  has_safetensors_metadata(*file, "format");
  read_corners(tensors);

  const SharedBytes written = planned_bytes("written", plan_safetensors(tensors, UINT64_MAX, "input").front().content);
  std::vector<NamedTensor> again;
  require(accepts([&] { again = read_safetensors(written); }), "what is written can be read");
  require(std::ranges::is_permutation(tensors, again,
                                      [](const NamedTensor& left, const NamedTensor& right) {
                                        return left.name == right.name && left.tensor.shape() == right.tensor.shape() &&
                                               left.tensor.dtype() == right.tensor.dtype();
                                      }),
          "what is written has the same tensors");
}

/// Nearly every edit changes the header's length, which would otherwise end the parse.
std::string with_true_header_size(std::string file) {
  const std::size_t end = file.find_first_not_of("} ", file.find("}}", sizeof(std::uint64_t)));
  const std::uint64_t size = std::min(end, file.size()) - sizeof size;
  if (file.size() >= sizeof size) std::memcpy(file.data(), &size, sizeof size);
  return file;
}

}  // namespace

/// The input is a safetensors file, or an index of shards.
void run(std::string_view input) {
  accepts([&] { check_index(input); });
  if (!accepts([&] { check_file(input); })) check_file(with_true_header_size(std::string{input}));
}

}  // namespace slipway::fuzz
