#include "model/architecture.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "model/families/families.h"

namespace slipway {
namespace {

const Architecture& find_by(std::string_view name, std::string_view (*name_of)(const Architecture&)) {
  std::vector<std::string> known;
  for (const Architecture& candidate : architectures()) {
    if (name_of(candidate) == name) return candidate;
    if (!std::ranges::contains(known, name_of(candidate))) known.emplace_back(name_of(candidate));
  }
  throw Error{Kind::bad_input, "the architecture {:?} is not supported; the supported ones are {}", name,
              format_list(known, known.size())};
}

}  // namespace

std::span<const Architecture> architectures() {
  static const Architecture all[] = {families::llama(), families::gpt2(),   families::mistral(), families::ministral(),
                                     families::qwen2(), families::qwen3(),  families::phi(),     families::phi3(),
                                     families::gptj(),  families::gemma2(), families::gemma3()};
  return all;
}

const Architecture& architecture_named(std::string_view model_type) {
  return find_by(model_type, [](const Architecture& candidate) { return candidate.model_type; });
}

const Architecture& architecture_in_gguf(std::string_view name) {
  return find_by(name, [](const Architecture& candidate) { return candidate.gguf.name; });
}

}  // namespace slipway
