#include "convert/target.h"

#include <vector>

#include "base/error.h"

namespace slipway {

Target parse_target(std::string_view text) {
  std::vector<std::string> names;
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::q8_0}) {
    if (names.emplace_back(target_name({dtype})) == text) return {dtype};
  }
  throw Error{Kind::bad_input, "the target {:?} is not supported; give --to one of {}", text,
              format_list(names, names.size())};
}

std::string target_name(const Target& target) { return fmt::format("gguf:{}", target.dtype); }

}  // namespace slipway
