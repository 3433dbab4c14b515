#include "convert/target.h"

#include <algorithm>
#include <vector>

#include "base/error_context.h"
#include "convert/target_names.h"

namespace slipway {
namespace {

using enum Target::Format;

struct FormatName {
  Target::Format format;
  std::string_view name;
  std::vector<std::string> types{""};
};

const FormatName format_names[] = {
    {safetensors, "safetensors"},
    {bnb_int8, "bnb-int8"},
    {bnb_nf4, "bnb-nf4"},
    {fp8, "fp8"},
    {gguf, "gguf", {"f32", "f16", "bf16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "auto"}},
    {onnx, "onnx", {"f32", "f16", "int8", "int4"}},
};

Target target_named(std::string_view text) {
  for (const auto& [format, name, types] : format_names) {
    for (const std::string& type : types) {
      if (target_name({format, type}) == text) return {format, type};
    }
  }
  const std::vector<std::string> names = target_names();
  throw Error{Kind::bad_input, "the target {:?} is not supported; give --to one of {}", text,
              format_list(names, names.size())};
}

DType parse_dtype(std::string_view text) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (info(dtype).name == text) return dtype;
  }
  throw Error{Kind::bad_input, "--dtype must be f32, f16 or bf16, not {:?}", text};
}

Target::Provider parse_provider(std::string_view text) {
  if (text != "cpu" && text != "cuda") throw Error{Kind::bad_input, "--provider must be cpu or cuda, not {:?}", text};
  return text == "cpu" ? Target::Provider::cpu : Target::Provider::cuda;
}

void refuse_other_formats_flags(const Target& target, const TargetFlags& flags) {
  const std::string name = target_name(target);
  const bool is_bnb = target.format == bnb_int8 || target.format == bnb_nf4;
  if (flags.dtype && !target.type.empty()) {
    throw Error{Kind::bad_input, "--dtype is for safetensors, bnb and fp8; {} names its own type", name};
  }
  if (flags.max_shard_size && !target.type.empty()) {
    throw Error{Kind::bad_input, "--max-shard-size is for safetensors, bnb and fp8; {} is not sharded", name};
  }
  if (flags.modules && !is_bnb && target.format != fp8) {
    throw Error{Kind::bad_input, "--modules is for bnb-int8, bnb-nf4 and fp8, not {}", name};
  }
  if (flags.smash_config && !is_bnb) {
    throw Error{Kind::bad_input, "--smash-config is for bnb-int8 and bnb-nf4, not {}", name};
  }
  if (flags.provider && target.format != onnx) throw Error{Kind::bad_input, "--provider is for ONNX, not {}", name};
}

}  // namespace

Target parse_target(std::string_view text, const TargetFlags& flags) {
  Target target = target_named(text);
  refuse_other_formats_flags(target, flags);
  target.allow_nonfinite = flags.allow_nonfinite;
  target.modules = flags.modules;
  target.smash_config = flags.smash_config;
  if (flags.dtype) target.dtype = parse_dtype(*flags.dtype);
  if (flags.provider) target.provider = parse_provider(*flags.provider);
  if (flags.max_shard_size) {
    target.max_shard_bytes = within("--max-shard-size", [&] { return parse_bytes(*flags.max_shard_size); });
    if (target.max_shard_bytes == 0) throw Error{Kind::bad_input, "--max-shard-size must be above 0, such as 5GB"};
  }
  return target;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& [format, name, types] : format_names) {
    for (const std::string& type : types) names.push_back(target_name({format, type}));
  }
  return names;
}

std::string target_name(const Target& target) {
  const std::string_view name = std::ranges::find(format_names, target.format, &FormatName::format)->name;
  return target.type.empty() ? std::string{name} : fmt::format("{}:{}", name, target.type);
}

}  // namespace slipway
