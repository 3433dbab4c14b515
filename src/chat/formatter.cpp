#include "chat/formatter.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "chat/transcript.h"
#include "text/tokenizer.h"

namespace slipway {
namespace {

/// The name in the "{name}" that `text` starts with, or nothing.
std::string_view leading_placeholder(std::string_view text) {
  if (!text.starts_with('{')) return {};
  const auto in_name = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  const auto* end = std::find_if_not(text.begin() + 1, text.end(), in_name);
  return end != text.end() && *end == '}' ? std::string_view{text.begin() + 1, end} : std::string_view{};
}

/// Makes one pass, so a value is never read as a template. As in Python's str.format, a doubled brace stands for one.
/// A placeholder for which `value_of` gives null stays as it is.
MarkedText fill_placeholders(std::string_view text, const auto& value_of) {
  MarkedText filled(1);
  while (!text.empty()) {
    const std::string_view name = leading_placeholder(text);
    if (const std::string* value = name.empty() ? nullptr : value_of(name)) {
      filled.push_back({*value, true});
      filled.emplace_back();
      text.remove_prefix(name.size() + 2);
    } else {
      filled.back().text += text.front();
      text.remove_prefix(text.starts_with("{{") || text.starts_with("}}") ? 2 : 1);
    }
  }
  return filled;
}

/// Every template has the two names, and at most one placeholder of its own.
MarkedText fill_template(std::string_view text, const Scene& scene, std::string_view own_name = {},
                         const std::string* own_value = nullptr) {
  return fill_placeholders(text, [&](std::string_view name) {
    if (name == "bot_name") return &scene.bot_name;
    if (name == "user_name") return &scene.user_name;
    return name == own_name ? own_value : nullptr;
  });
}

}  // namespace

std::optional<std::string> template_problem(std::string_view name, std::string_view text) {
  std::vector<std::string> known{"{bot_name}", "{user_name}"};
  if (name == "memory_template") known.emplace_back("{memory}");
  if (name == "prompt_template") known.emplace_back("{prompt}");
  if (name == "bot_template" || name == "user_template") known.emplace_back("{message}");
  std::vector<std::string> unknown;
  fill_placeholders(text, [&](std::string_view placeholder) -> const std::string* {
    std::string spelled = fmt::format("{{{:.60}}}", placeholder);
    if (!std::ranges::contains(known, spelled)) unknown.push_back(std::move(spelled));
    return nullptr;
  });
  if (unknown.empty()) return std::nullopt;
  return fmt::format("has the unknown placeholder{} {}; it may use {}, and a doubled brace stands for itself",
                     unknown.size() > 1 ? "s" : "", format_list(unknown), format_list(known));
}

MarkedText format_turn(const Formatter& formatter, const Scene& scene, const Turn& turn) {
  return fill_template(turn.from_bot ? formatter.bot_template : formatter.user_template, scene, "message",
                       &turn.message);
}

Transcript format_transcript(const Formatter& formatter, const Scene& scene) {
  Transcript transcript{.memory = fill_template(formatter.memory_template, scene, "memory", &scene.memory),
                        .messages = {fill_template(formatter.prompt_template, scene, "prompt", &scene.prompt)},
                        .cut_by_message = formatter.truncate_by_message};
  std::size_t bytes = 0;
  for (const Turn& turn : scene.history) {
    transcript.messages.push_back(format_turn(formatter, scene, turn));
    for (const TextPiece& piece : transcript.messages.back()) bytes += piece.text.size();
    // A long name in front of many short messages makes far more text than the request had.
    if (constexpr std::size_t max_bytes = 64'000'000; bytes > max_bytes) {
      throw Error{Kind::bad_input, "the formatted conversation is over {}; shorten the names or the history",
                  format_bytes(max_bytes)};
    }
  }
  return transcript;
}

MarkedText format_scene(const Formatter& formatter, const Scene& scene) {
  MarkedText text = format_transcript(formatter, scene).text_from(0);
  std::ranges::move(fill_template(formatter.response_template, scene), std::back_inserter(text));
  return text;
}

std::vector<Token> encode_scene(const Formatter& formatter, const Scene& scene, const Tokenizer& tokenizer,
                                std::optional<std::size_t> max_tokens) {
  const MarkedText response[] = {fill_template(formatter.response_template, scene)};
  const std::size_t limit = max_tokens.value_or(SIZE_MAX);
  auto [tokens, endings] = fit_transcript(format_transcript(formatter, scene), response, tokenizer, limit);
  tokens.insert(tokens.end(), endings.front().begin(), endings.front().end());
  if (tokens.size() > limit) {
    throw Error{Kind::bad_input,
                "max_input_tokens is {}, but the response template and any BOS, which are never cut, take {} tokens; "
                "raise it, or shorten the template or the names",
                limit, tokens.size()};
  }
  return std::move(tokens);
}

}  // namespace slipway
