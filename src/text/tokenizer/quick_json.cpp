#include "text/tokenizer/quick_json.h"

#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/json_text.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

[[noreturn]] void give_up() { throw Error{Kind::bad_input, "unusual JSON"}; }

void expect_usual(bool condition) {
  if (!condition) give_up();
}

/// Stops at the string's terminating NUL, as at any other.
class JsonScanner {
 public:
  explicit JsonScanner(const std::string& text) : at_{text.data()}, end_{at_ + text.size()} {}

  /// Where the next value or mark starts.
  const char* next() {
    const char* at = at_;
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
    return at_ = at;
  }

  bool at_end() { return next() == end_; }

  bool take(char mark) {
    if (*next() != mark) return false;
    ++at_;
    return true;
  }

  /// Calls `read_item`, which must take one, for each item between two brackets.
  void for_each(char open, char close, const auto& read_item) {
    expect_usual(take(open));
    if (take(close)) return;
    do read_item();
    while (take(','));
    expect_usual(take(close));
  }

  /// `read_value` gets the key, and must take the value.
  void for_each_member(const auto& read_value) {
    std::string room;
    for_each('{', '}', [&] {
      const std::string_view key = string(room);
      expect_usual(take(':'));
      read_value(key);
    });
  }

  /// A view of the text or, if the string has escapes, of `room`. It need not be valid UTF-8.
  std::string_view string(std::string& room) {
    expect_usual(take('"'));
    std::string_view part = plain_part();
    if (*at_ == '\\') {
      for (room = part; *at_ == '\\'; room += plain_part()) append_escaped(room);
      part = room;
    }
    expect_usual(*at_++ == '"');
    return part;
  }

  std::size_t id() {
    std::uint32_t value = 0;
    const char* begin = next();
    const auto [end, error] = std::from_chars(begin, end_, value);
    expect_usual(error == std::errc{} && value < max_tokens && (*begin != '0' || end == begin + 1));
    at_ = end;
    return value;
  }

  /// Checks only that the brackets balance.
  void skip_value() {
    std::string_view rest{at_, end_};
    int depth = 0;
    do {
      const std::string_view token = next_json_token(rest);
      expect_usual(!token.empty());
      if (token == "{" || token == "[") ++depth;
      if (token == "}" || token == "]") --depth;
    } while (depth > 0);
    at_ = rest.data();
  }

 private:
  std::string_view plain_part() {
    const char* end = at_;
    while (static_cast<unsigned char>(*end) >= ' ' && *end != '"' && *end != '\\') ++end;
    return {std::exchange(at_, end), end};
  }

  char32_t code_unit() {
    std::uint32_t unit = 0;
    expect_usual(end_ - at_ >= 6 && at_[0] == '\\' && at_[1] == 'u');
    expect_usual(std::from_chars(at_ + 2, at_ + 6, unit, 16).ptr == at_ + 6);
    at_ += 6;
    return unit;
  }

  void append_escaped(std::string& text) {
    constexpr std::string_view letters = R"("\/bfnrt)";
    if (const std::size_t letter = letters.find(at_[1]); letter != std::string_view::npos) {
      text += "\"\\/\b\f\n\r\t"[letter];
      at_ += 2;
      return;
    }
    char32_t code = code_unit();
    if (code >= 0xD800 && code < 0xE000) {
      const char32_t low = code_unit();
      expect_usual(code < 0xDC00 && low >= 0xDC00 && low < 0xE000);
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    append_utf8(text, code);
  }

  const char* at_;
  const char* end_;
};

TokenTable scan_vocabulary(JsonScanner& in) {
  StringList spellings;
  in.for_each_member([&](std::string_view spelling) {
    const std::size_t id = in.id();
    expect_usual(!find_invalid_utf8(spelling));
    if (id < spellings.size()) {
      expect_usual(spellings[id].empty());
      spellings.set(id, spelling);
    } else {
      spellings.resize(id);
      spellings.push_back(spelling);
    }
  });
  TokenTable tokens{std::move(spellings)};
  expect_usual(tokens.count() > 0 && !tokens.repeated());
  return tokens;
}

std::vector<Merge> scan_merges(JsonScanner& in, const TokenTable& tokens) {
  std::vector<Merge> merges;
  merges.reserve(tokens.size());
  std::string left_room;
  std::string right_room;
  in.for_each('[', ']', [&] {
    if (in.take('[')) {
      const std::string_view left = in.string(left_room);
      expect_usual(in.take(',') && append_merge(tokens, left, in.string(right_room), merges) && in.take(']'));
      return;
    }
    const std::string_view both = in.string(left_room);
    const std::size_t space = both.find(' ');
    expect_usual(space != std::string_view::npos &&
                 append_merge(tokens, both.substr(0, space), both.substr(space + 1), merges));
  });
  return merges;
}

}  // namespace

std::optional<Field> read_tokenizer_quickly(const std::string& origin, const std::string& text,
                                            Definition& definition) try {
  JsonScanner in{text};
  std::optional<TokenTable> tokens;
  std::optional<std::vector<Merge>> merges;
  std::string rest;
  const char* copied = text.data();
  const auto read_model_member = [&](std::string_view key) {
    if (key != "vocab" && key != "merges") return in.skip_value();
    rest.append(copied, in.next()).append(key == "vocab" ? "{}" : "[]");
    expect_usual(!merges && tokens.has_value() == (key == "merges"));
    if (tokens) {
      merges = scan_merges(in, *tokens);
    } else {
      tokens = scan_vocabulary(in);
    }
    copied = in.next();
  };
  in.for_each_member([&](std::string_view key) {
    if (key != "model") return in.skip_value();
    expect_usual(!tokens);
    in.for_each_member(read_model_member);
  });
  expect_usual(merges.has_value());
  Field document = Field::parse(origin, rest.append(copied, text.data() + text.size()));
  definition.tokens = *std::move(tokens);
  definition.merges = *std::move(merges);
  return document;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<TokenTable> read_vocabulary_quickly(const std::string& text) try {
  JsonScanner in{text};
  TokenTable tokens = scan_vocabulary(in);
  expect_usual(in.at_end());
  return tokens;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace slipway::tokenizer
