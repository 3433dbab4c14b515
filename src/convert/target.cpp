#include "convert/target.h"

#include <vector>

#include "base/error_context.h"

namespace slipway {
namespace {

using enum Target::Format;

constexpr Target targets[] = {
    {safetensors}, {gguf, DType::f32}, {gguf, DType::f16}, {gguf, DType::bf16}, {gguf, DType::q8_0}};

Target target_named(std::string_view text) {
  std::vector<std::string> names;
  for (const Target& target : targets) {
    if (names.emplace_back(target_name(target)) == text) return target;
  }
  throw Error{Kind::bad_input, "the target {:?} is not supported; give --to one of {}", text,
              format_list(names, names.size())};
}

DType parse_dtype(std::string_view text) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (info(dtype).name == text) return dtype;
  }
  throw Error{Kind::bad_input, "--dtype must be f32, f16 or bf16, not {:?}", text};
}

}  // namespace

Target parse_target(std::string_view text, const TargetFlags& flags) {
  Target target = target_named(text);
  target.allow_nonfinite = flags.allow_nonfinite;
  if (flags.dtype) {
    if (target.format == gguf) throw Error{Kind::bad_input, "--dtype is for safetensors; {} names its own type", text};
    target.dtype = parse_dtype(*flags.dtype);
  }
  if (flags.max_shard_size) {
    if (target.format == gguf)
      throw Error{Kind::bad_input, "--max-shard-size is for safetensors; {} is one file", text};
    target.max_shard_bytes = within("--max-shard-size", [&] { return parse_bytes(*flags.max_shard_size); });
    if (target.max_shard_bytes == 0) throw Error{Kind::bad_input, "--max-shard-size must be above 0, such as 5GB"};
  }
  return target;
}

std::string target_name(const Target& target) {
  return target.format == gguf ? fmt::format("gguf:{}", target.dtype.value()) : "safetensors";
}

}  // namespace slipway
