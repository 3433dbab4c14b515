#include "measure/sample_text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/file.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

constexpr std::string_view text_asset =
#include "measure/assets/sample_text.txt.inc"
    ;

constexpr std::string_view conversations_asset =
#include "measure/assets/sample_conversations.json.inc"
    ;

/// Real text takes about four bytes a token.
constexpr std::size_t max_bytes_per_token = 32;
constexpr std::size_t max_character_bytes = 4;

}  // namespace

std::vector<std::string> built_in_sections() {
  std::vector<std::string> sections;
  for (const auto section : std::views::split(text_asset, std::string_view{"\n---\n"})) {
    sections.emplace_back(section.begin(), section.end());
  }
  return sections;
}

Json built_in_conversations() { return parse_json(conversations_asset, "the built-in conversations"); }

std::string read_sample_text(const std::filesystem::path& path, std::size_t tokens) {
  const File file{path, File::Mode::read};
  std::string raw(std::min<std::uint64_t>(file.size(), (tokens + 1024) * max_bytes_per_token), '\0');
  file.read_at(0, std::as_writable_bytes(std::span{raw}));

  // Zero bytes are valid, but they are what UTF-16 looks like.
  const std::size_t end = std::min(tokenizer::find_invalid_utf8(raw).value_or(raw.size()), raw.find('\0'));
  std::string_view valid = std::string_view{raw}.substr(0, end);
  const bool cut_a_character = raw.size() < file.size() && raw.size() - valid.size() < max_character_bytes;
  if (valid.size() < raw.size() && !cut_a_character) {
    throw Error{Kind::bad_input, "{}: line {} is not UTF-8 text; save the file as UTF-8", path,
                std::ranges::count(valid, '\n') + 1};
  }
  if (valid.starts_with("\uFEFF")) valid.remove_prefix(3);
  std::string text;
  for (; !valid.empty(); valid.remove_prefix(1)) {
    if (!valid.starts_with("\r\n")) text += valid.front() == '\r' ? '\n' : valid.front();
  }
  return text;
}

}  // namespace slipway
