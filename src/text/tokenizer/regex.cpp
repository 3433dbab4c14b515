#include "text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

Error pattern_error(std::string_view pattern, std::string_view complaint) {
  return Error{Kind::bad_input, "the pattern {} {}", json_quoted(pattern.substr(0, 300)), complaint};
}

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// What `rest` starts with, if that is syntax to which the two libraries give different meanings.
std::string_view divergent_syntax(std::string_view rest, bool in_class) {
  if (rest.starts_with('\\')) {
    const bool is_letter = rest.size() > 1 && std::isalpha(static_cast<unsigned char>(rest[1])) != 0;
    return is_letter && !std::string_view{"sSdDpPrntfxuAzZ"}.contains(rest[1]) ? rest.substr(0, 2) : "";
  }
  if (in_class) return rest.starts_with('[') ? "[ inside a class" : rest.starts_with("&&") ? "&&" : "";
  for (const std::string_view syntax : {"}+", "(?m", "(?x", "(?s", "(?i)", "(*"}) {
    if (rest.starts_with(syntax)) return syntax;
  }
  return "";
}

/// The length of the escape that `rest` starts with, such as `\n` or `\p{L}`.
std::size_t escape_size(std::string_view rest) {
  const bool has_braces = rest.size() > 2 && rest[2] == '{' && std::string_view{"pPx"}.contains(rest[1]);
  return has_braces ? std::min(rest.find('}'), rest.size() - 1) + 1 : std::min<std::size_t>(2, rest.size());
}

std::string translate(std::string_view pattern) {
  std::string result;
  bool in_class = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (const auto syntax = divergent_syntax(rest, in_class); !syntax.empty()) {
      throw pattern_error(pattern, fmt::format("uses {}, which is not supported", syntax));
    }
    std::string_view part = rest.substr(0, rest.starts_with('\\') ? escape_size(rest) : 1);
    if (part == R"(\s)" || part == R"(\S)") {
      // PCRE2's \s also matches U+180E.
      result += part == R"(\s)" ? R"(\p{White_Space})" : R"(\P{White_Space})";
    } else if (part == R"(\u)") {
      part = rest.substr(0, 6);
      result += fmt::format(R"(\x{{{}}})", part.substr(2));
    } else {
      if (part == "[" || part == "]") in_class = part == "[";
      result += part;
    }
    rest.remove_prefix(part.size());
  }
  return result;
}

/// These take linear time, so they run without the cost of counting.
constexpr std::string_view linear_patterns[] = {gpt2_pattern, llama3_pattern, qwen2_pattern, tekken_pattern,
                                                gpt4o_pattern};

/// Counts the work of any other pattern over a whole text. PCRE2's own limit starts afresh at every position, and does
/// not count the bytes that a repeat passes over.
struct PatternWork {
  /// A short text may take quadratic time, as `\s+$` does on a run of spaces.
  explicit PatternWork(std::size_t bytes) : left{200 * (bytes + 16) + std::min<std::size_t>(bytes, 1000) * 1000} {}

  /// Called before each item of the pattern. A step is an item, or 16 bytes that were passed.
  static int count(pcre2_callout_block* block, void* self) {
    PatternWork& work = *static_cast<PatternWork*>(self);
    const std::size_t from = std::exchange(work.position, block->current_position);
    const std::size_t steps = 1 + (std::max(from, work.position) - from) / 16;
    if (steps > work.left) return PCRE2_ERROR_MATCHLIMIT;
    work.left -= steps;
    return 0;
  }

  std::size_t left;
  std::size_t position = 0;
};

/// What one thread needs to match.
struct Matcher {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{pcre2_match_data_create(1, nullptr),
                                                                           pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{pcre2_match_context_create(nullptr),
                                                                                    pcre2_match_context_free};
};

}  // namespace

Regex::Regex(const Pattern& pattern) : source_{pattern.text} {
  const std::string text = pattern.is_regex ? translate(pattern.text) : pattern.text;
  std::uint32_t options = PCRE2_UTF | (pattern.is_regex ? PCRE2_UCP | PCRE2_MULTILINE : PCRE2_LITERAL);
  if (pattern.is_regex && !std::ranges::contains(linear_patterns, pattern.text)) options |= PCRE2_AUTO_CALLOUT;
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), options, &error, &offset, nullptr),
              pcre2_code_free);
  if (!code_) throw pattern_error(source_, "is not valid: " + message_of(error));
  // Where the system allows no generated code this fails, and the interpreter gives the same matches.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::vector<Range> Regex::find_all(std::string_view text) const {
  thread_local const Matcher matcher;
  // Real patterns pass over a run of spaces or capitals a few times.
  pcre2_set_match_limit(matcher.context.get(), std::min<std::size_t>(1'000'000 + (16 * text.size()), UINT32_MAX));
  pcre2_set_heap_limit(matcher.context.get(), 256 * 1024);
  PatternWork work{text.size()};
  pcre2_set_callout(matcher.context.get(), PatternWork::count, &work);

  std::vector<Range> matches;
  for (std::size_t offset = 0; offset <= text.size() && !text.empty();) {
    const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), offset,
                                   PCRE2_NO_UTF_CHECK, matcher.data.get(), matcher.context.get());
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) throw pattern_error(source_, "of the tokenizer is too costly on this text: " + message_of(status));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(matcher.data.get());
    const Range match{bounds[0], bounds[1]};
    if (match.size() == 0 && !matches.empty() && matches.back().end == match.end) {
      offset += offset < text.size() ? character_at(text, offset).size : 1;
    } else {
      matches.push_back(match);
      offset = match.end;
    }
  }
  return matches;
}

}  // namespace slipway::tokenizer
