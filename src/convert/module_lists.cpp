#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/format.h"
#include "base/quoting.h"
#include "base/strings.h"
#include "convert/module_choice.h"

namespace slipway {
namespace {

/// A Python regex for just this module. A loader's name for it may have a prefix, such as "model.", that the file's
/// lacks, unless that would make it a quantized module's.
std::string exact_module_regex(const std::string& module, const ModuleChoice& choice) {
  const std::string ending = '.' + module;
  const auto shares_ending = [&](const std::string& name) { return name.ends_with(ending); };
  std::string regex = std::ranges::any_of(std::views::keys(choice.quantized), shares_ending) ? "" : R"((.*\.)?)";
  for (const char letter : module) {
    if (letter != '_' && std::ispunct(static_cast<unsigned char>(letter)) != 0) regex += '\\';
    regex += letter;
  }
  return regex + '$';
}

}  // namespace

std::optional<std::vector<std::string>> bnb_skip_list(const ModuleChoice& choice) {
  if (choice.is_usual) return std::nullopt;
  std::vector<std::string> entries;
  for (const std::string& module : choice.others) {
    // Every loader knows a plain name, but skips all modules whose names start with it, end with it or, in some, hold
    // it.
    const auto holds_name = [&](const std::string& name) { return name.contains(module); };
    const bool is_ambiguous = std::ranges::any_of(std::views::keys(choice.quantized), holds_name);
    entries.push_back(is_ambiguous ? exact_module_regex(module, choice) : module);
  }
  return entries;
}

std::vector<std::string> fp8_ignore_list(const ModuleChoice& choice) {
  std::vector<std::string> entries;
  entries.reserve(choice.others.size());
  for (const std::string& module : choice.others) {
    entries.push_back(module == "lm_head" ? module : "re:" + exact_module_regex(module, choice));
  }
  return entries;
}

std::string summarize_modules(const std::vector<std::string>& modules) {
  constexpr std::size_t max_shown = 30;
  std::vector<std::string> kinds;
  for (const std::string& module : modules) {
    const std::string kind = one_line(with_indexes_as(module, "N"));
    if (!std::ranges::contains(kinds, kind)) kinds.push_back(kind);
  }
  return format_list(kinds, max_shown);
}

}  // namespace slipway
