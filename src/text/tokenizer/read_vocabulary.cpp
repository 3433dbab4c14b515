#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error_context.h"
#include "text/tokenizer/merges.h"
#include "text/tokenizer/quick_json.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

void require_plain_bpe(const Field& model) {
  // Old files leave the type out.
  if (model["type"] && model["type"].text() != "BPE") model["type"].refuse("BPE and WordPiece");
  if (!model["merges"]) model["merges"].fail("is missing, and only BPE and WordPiece models are supported");
  if (model["dropout"] && !model["dropout"].is_zero()) model["dropout"].fail("is not supported; set it to null");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[affix] && !model[affix].text().empty()) model[affix].fail("is not supported");
  }
}

TokenTable read_vocabulary(const Field& vocabulary) {
  StringList spellings;
  for (const Field& entry : vocabulary.members()) {
    const auto id = static_cast<std::size_t>(entry.id(max_tokens));
    if (id >= spellings.size()) spellings.resize(id + 1);
    if (!spellings[id].empty()) entry.fail(fmt::format("has the same id as {}", json_quoted(spellings[id])));
    spellings.set(id, entry.key());
  }
  if (spellings.empty()) vocabulary.fail("has no tokens");
  return TokenTable{std::move(spellings)};
}

/// A merge is spelled "left right" or ["left", "right"].
std::pair<std::string_view, std::string_view> sides_of(const Field& merge) {
  if (merge.is_text()) {
    const std::string_view text = merge.text();
    const std::size_t space = text.find(' ');
    if (space != std::string_view::npos) return {text.substr(0, space), text.substr(space + 1)};
  } else if (const auto sides = merge.items(); sides.size() == 2) {
    return {sides[0].text(), sides[1].text()};
  }
  merge.fail("must name two tokens");
}

/// Takes the first run of characters other than spaces and tabs off a line. Byte-level spellings have neither.
std::string_view take_spelling(std::string_view& line) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  const auto* begin = std::ranges::find_if_not(line, is_blank);
  const auto* end = std::find_if(begin, line.end(), is_blank);
  line = {end, line.end()};
  return {begin, end};
}

std::string read_utf8_lines(const ByteSource& file) {
  std::string content = read_all(file);
  if (content.empty()) throw Error{Kind::bad_input, "{}: is empty; copy or download it again", file.name()};
  if (const auto offset = find_invalid_utf8(content)) {
    throw Error{Kind::bad_input, "{}: the byte at offset {} is not valid UTF-8; save the file as UTF-8", file.name(),
                *offset};
  }
  return content;
}

std::vector<Merge> read_merge_lines(const ByteSource& file, const TokenTable& tokens) {
  const std::string content = read_utf8_lines(file);
  std::string_view rest = content;
  if (constexpr std::string_view mark = "\uFEFF"; rest.starts_with(mark)) rest.remove_prefix(mark.size());
  std::vector<Merge> merges;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view line{rest.begin(),
                          std::ranges::find_if(rest, [](char end) { return end == '\n' || end == '\r'; })};
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
    const std::string_view left = take_spelling(line);
    if (left.empty() || left.starts_with("#version")) continue;
    const std::string_view right = take_spelling(line);
    if (right.empty() || !take_spelling(line).empty()) {
      throw Error{Kind::bad_input, "{}: line {} must name two tokens, with a space between them", file.name(), number};
    }
    if (!append_merge(tokens, left, right, merges)) {
      throw Error{Kind::bad_input, "{}: line {} {}; use the vocab.json that was saved with it", file.name(), number,
                  why_no_merge(tokens, left, right)};
    }
  }
  return merges;
}

}  // namespace

bool is_word_piece(const Field& model) {
  return model["type"] ? model["type"].text() == "WordPiece" : static_cast<bool>(model["max_input_chars_per_word"]);
}

TokenTable read_token_lines(const ByteSource& file) {
  const std::string content = read_utf8_lines(file);
  StringList spellings;
  std::unordered_map<std::string_view, std::size_t> lines;
  for (std::string_view rest = content; !rest.empty() && spellings.size() <= max_tokens;) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    while (!line.empty() && is_white_space(character_before(line, line.size()).code)) {
      line.remove_suffix(character_before(line, line.size()).size);
    }
    // Of two lines that are the same, the later one counts.
    const auto [earlier, is_new] = lines.try_emplace(line, spellings.size());
    if (!is_new) spellings.set(std::exchange(earlier->second, spellings.size()), "");
    spellings.push_back(line);
  }
  return within(file.name(), [&] { return TokenTable{std::move(spellings)}; });
}

Field read_tokenizer_json(const ByteSource& file, Definition& definition) {
  const std::string text = read_all(file);
  const std::optional<Field> emptied = read_tokenizer_quickly(file.name(), text, definition);
  Field document = emptied ? *emptied : Field::parse(file.name(), text);
  if (!is_word_piece(document["model"])) require_plain_bpe(document["model"]);
  if (emptied) return document;
  definition.tokens = read_vocabulary(document["model"]["vocab"]);
  for (const Field& merge : document["model"]["merges"].items()) {
    const auto [left, right] = sides_of(merge);
    if (!append_merge(definition.tokens, left, right, definition.merges)) {
      merge.fail(why_no_merge(definition.tokens, left, right));
    }
  }
  return document;
}

void read_vocabulary_and_merges(const ByteSource& vocabulary, const ByteSource& merges, Definition& definition) {
  const std::string text = read_all(vocabulary);
  std::optional<TokenTable> tokens = read_vocabulary_quickly(text);
  definition.tokens = tokens ? *std::move(tokens) : read_vocabulary(Field::parse(vocabulary.name(), text));
  definition.merges = read_merge_lines(merges, definition.tokens);
}

}  // namespace slipway::tokenizer
