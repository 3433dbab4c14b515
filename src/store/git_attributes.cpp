#include "store/git_attributes.h"

#include <filesystem>
#include <ranges>

#include "store/model_files.h"

namespace slipway {
namespace {

constexpr std::string_view lfs_attributes = " filter=lfs diff=lfs merge=lfs -text";

/// Spelled as `git lfs track --filename` spells it.
std::string literal_pattern(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool leads = pattern.empty() && (letter == '!' || letter == '"');
    if (leads || std::string_view{"\\*?[]#"}.contains(letter)) pattern += '\\';
    pattern += letter == ' ' ? "[[:space:]]" : std::string{letter};
  }
  return pattern;
}

}  // namespace

std::optional<std::string> lfs_rule_for(const std::string& path, std::uint64_t size) {
  if (size == 0) return std::nullopt;  // Git LFS has no pointer for an empty file.
  const std::filesystem::path name = std::filesystem::path{path}.filename();
  std::string pattern;
  if (path.ends_with(".onnx.data")) {
    pattern = "*.onnx.data";
  } else if ((is_weights_file(name.native()) && !path.ends_with(".json")) || path.ends_with(".onnx_data") ||
             (has_pickle_name(path) && size > most_plain_git_bytes)) {
    pattern = '*' + name.extension().native();
  } else if (size > most_plain_git_bytes) {
    pattern = literal_pattern(name.native());
  } else {
    return std::nullopt;
  }
  return pattern.append(lfs_attributes);
}

std::string lfs_rule_for_path(const std::string& path) { return literal_pattern('/' + path).append(lfs_attributes); }

std::string plain_rule_for_path(const std::string& path) {
  return literal_pattern('/' + path) + " -filter !diff !merge";
}

void add_attributes_line(std::string& text, std::string_view line) {
  for (const auto each : std::views::split(text, '\n')) {
    const std::string_view present{each};
    if (present.substr(0, present.find_last_not_of(" \t\r") + 1) == line) return;
  }
  const std::string_view line_break = text.contains("\r\n") ? "\r\n" : "\n";
  if (!text.empty() && !text.ends_with('\n')) text += line_break;
  text.append(line).append(line_break);
}

}  // namespace slipway
