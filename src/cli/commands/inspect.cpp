#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/format.h"
#include "cli/command.h"
#include "convert/inspection.h"

namespace slipway {
namespace {

/// A name from a file, with anything that a terminal would act on escaped.
std::string printable(const std::string& name) {
  const std::string quoted = fmt::format("{:?}", name);
  return quoted.size() == name.size() + 2 ? name : quoted;
}

std::string tensor_table(const Inspection& inspection) {
  constexpr std::size_t max_name_width = 80;
  std::size_t width = 0;
  for (const StoredTensor& tensor : inspection.tensors) width = std::max(width, tensor.name.size());
  std::string table;
  for (const StoredTensor& tensor : inspection.tensors) {
    table += fmt::format("{:<{}}  {:<7} {}\n", printable(tensor.name), std::min(width, max_name_width), tensor.dtype,
                         format_shape(tensor.shape));
  }
  return table;
}

std::string summary(const Inspection& inspection) {
  std::string text;
  const auto add = [&](std::string_view label, std::string_view value) {
    text += fmt::format("{:<14}{}\n", label, value);
  };
  add("format", inspection.format);
  add("architecture", printable(inspection.architecture.value_or("unknown")));
  add("parameters", format_count(inspection.parameters));
  add("tensors", fmt::format("{}, {}", format_count(inspection.tensors.size()), format_bytes(inspection.bytes)));
  if (const auto& spec = inspection.spec) {
    add("layers", fmt::format("{}, width {}, MLP {}", spec->layers, spec->width, spec->mlp_width));
    add("heads", fmt::format("{} of size {}, {} for keys and values", spec->heads, spec->head_size, spec->kv_heads));
    add("vocabulary", format_count(spec->vocabulary_size) + (spec->tied_head ? ", tied to the head" : ""));
    add("context", format_count(spec->context_length));
  } else {
    add("unsupported", inspection.why_unsupported);
  }
  return text;
}

}  // namespace

void define_inspect(Command& command) {
  struct Flags {
    std::string source;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  command.summary = "List a model's tensors, architecture and size";
  command.example = "slipway inspect HuggingFaceTB/SmolLM2-135M-Instruct";
  command.add("SOURCE", &flags.source, "A model folder, a weights file or a Hub name");
  command.add_json(flags.json);
  command.action = [&flags] {
    const Inspection inspection = inspect(flags.source);
    if (flags.json) {
      print_json(inspection_json(inspection));
    } else {
      print_text(tensor_table(inspection) + '\n' + summary(inspection));
    }
    return 0;
  };
}

}  // namespace slipway
