#include "cli/tab_completion.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/home.h"
#include "cli/command_table.h"
#include "convert/target_names.h"
#include "release/ledger.h"

namespace slipway {
namespace {

std::string_view flag_part(const Command::Parameter& parameter) {
  return std::string_view{parameter.name}.substr(0, parameter.name.find(' '));
}

/// "N" of "--port N", and all of a positional argument's name.
std::string_view placeholder_part(const Command::Parameter& parameter) {
  return std::string_view{parameter.name}.substr(parameter.name.find(' ') + 1);
}

std::vector<std::string> fixed_values(const Command::Parameter& parameter) {
  if (placeholder_part(parameter) == "TARGET") {
    std::vector<std::string> targets = target_names();
    // A help text that lists targets leaves out those that the command refuses.
    const bool refuses_onnx = parameter.help.contains("gguf:") && !parameter.help.contains("onnx:");
    std::erase_if(targets, [&](const std::string& target) { return refuses_onnx && target.starts_with("onnx:"); });
    return targets;
  }
  static const std::map<std::string, std::vector<std::string>> known{
      {"--deployer NAME", {"local", "nomad", "kserve"}},
      {"--dtype TYPE", {"f32", "f16", "bf16"}},
      {"--engine ENGINE", {"builtin", "llama-server"}},
      {"--provider NAME", {"cpu", "cuda"}},
      {"--role ROLE", {"user", "admin"}},
      {"--step N", {"latest"}},
      {"ACTION", {"add", "list", "revoke"}},
      {"SHELL", {"bash", "zsh", "fish"}},
  };
  return known.contains(parameter.name) ? known.at(parameter.name) : std::vector<std::string>{};
}

bool names_a_release(const Command::Parameter& parameter) {
  return parameter.name == "ID" || parameter.name == "CHALLENGER" || parameter.name == "CHAMPION";
}

bool may_be_a_path(const Command::Parameter& parameter) {
  static const std::set<std::string_view> others{"ARG",     "HOST",      "ID",      "IMAGE", "KEY",     "N",
                                                 "NAME",    "NAME=1000", "PATTERN", "REGEX", "SECONDS", "SIZE",
                                                 "SUBJECT", "TEXT",      "URL",     "X"};
  return !others.contains(placeholder_part(parameter));
}

std::string offer_word(std::string_view typed, std::string_view word, std::string_view description = {}) {
  if (!word.starts_with(typed)) return {};
  return fmt::format("{}{}{}\n", word, description.empty() ? "" : "\t", description);
}

/// `lead` is the "--flag=" that `typed` starts with, if any.
std::string offer_values(const Command::Parameter& parameter, std::string_view typed, std::string_view lead = {}) {
  const std::vector<std::string> values = fixed_values(parameter);
  if (values.empty() && may_be_a_path(parameter)) return ":files\n";
  std::string lines;
  for (const std::string& value : values) lines += offer_word(typed, std::string{lead} + value);
  return lines;
}

std::string offer_flags(const Command& command, std::string_view typed) {
  std::string lines;
  for (const Command::Parameter& parameter : command.parameters()) {
    if (parameter.name.starts_with('-')) lines += offer_word(typed, flag_part(parameter), parameter.help);
  }
  return lines + offer_word(typed, "--help", "Show the flags and examples");
}

const Command::Parameter* flag_with_value(const Command& command, std::string_view word) {
  const auto found = std::ranges::find(command.parameters(), word, flag_part);
  return found == command.parameters().end() || std::holds_alternative<bool*>(found->variable) ? nullptr : &*found;
}

std::string offer_arguments(const Command& command, std::span<const std::string> before, std::string_view typed,
                            ListReleaseIds release_ids) {
  const Command::Parameter* awaited = nullptr;
  std::size_t given = 0;
  for (const std::string& word : before) {
    if (awaited != nullptr) {
      awaited = nullptr;
    } else if (word.starts_with('-')) {
      awaited = flag_with_value(command, word);
    } else {
      ++given;
    }
  }
  if (awaited != nullptr) return offer_values(*awaited, typed);
  if (typed.starts_with('-')) {
    const std::size_t equals = typed.find('=');
    if (equals == std::string_view::npos) return offer_flags(command, typed);
    const Command::Parameter* flag = flag_with_value(command, typed.substr(0, equals));
    return flag == nullptr ? "" : offer_values(*flag, typed, typed.substr(0, equals + 1));
  }
  for (const Command::Parameter& parameter : command.parameters()) {
    if (parameter.name.starts_with('-') || given-- != 0) continue;
    if (!names_a_release(parameter)) return offer_values(parameter, typed);
    std::string lines;
    for (const std::string& id : release_ids()) lines += offer_word(typed, id);
    return lines;
  }
  return offer_flags(command, typed);
}

}  // namespace

std::vector<std::string> home_release_ids() {
  std::vector<std::string> ids;
  try {
    // A key press must neither wait for a platform nor migrate a ledger.
    if (!has_ledger(slipway_home())) return {};
    Database{ledger_path(slipway_home())}.query("SELECT id FROM releases WHERE status != 'torndown' ORDER BY id", {},
                                                [&](const SqlRow& row) { ids.push_back(row.text(0)); });
  } catch (const Error&) {
    return {};  // The command itself will say what is wrong.
  }
  return ids;
}

std::string complete_words(std::span<const std::string> words, ListReleaseIds release_ids) {
  if (words.empty()) return {};
  const Commands commands = define_commands();
  const std::string& typed = words.back();
  if (words.size() > 1) {
    const auto named = commands.find(words.front());
    if (named == commands.end()) return {};
    return offer_arguments(named->second, words.subspan(1, words.size() - 2), typed, release_ids);
  }
  if (typed.starts_with('-')) {
    return offer_word(typed, "--help", "List the commands") + offer_word(typed, "--version", "Print the version");
  }
  std::string lines;
  for (const auto& [name, command] : commands) lines += offer_word(typed, name, command.summary);
  return lines;
}

}  // namespace slipway
