#include "text/tokenizer/pre_tokenizer.h"

#include "base/strings.h"
#include "text/tokenizer/bert_characters.h"
#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

using Behavior = Split::Behavior;

/// Whether two neighbouring parts belong to one word.
bool joins(Behavior behavior, bool left_is_delimiter, bool right_is_delimiter) {
  switch (behavior) {
    case Behavior::merged_with_previous:
      return !left_is_delimiter && right_is_delimiter;
    case Behavior::merged_with_next:
      return left_is_delimiter && !right_is_delimiter;
    case Behavior::contiguous:
      return left_is_delimiter == right_is_delimiter;
    default:
      return false;
  }
}

/// The delimiters are the matches or, with `invert`, what lies between them.
void split(Word text, std::span<const Range> matches, Behavior behavior, bool invert, const WordSink& sink) {
  Range word;
  bool was_delimiter = false;
  const auto finish_word = [&] {
    if (behavior != Behavior::removed || !was_delimiter)
      sink({word.of(text.text), text.starts_input && word.begin == 0});
    word.begin = word.end;
  };
  const auto take = [&](std::size_t end, bool is_delimiter) {
    if (!joins(behavior, was_delimiter, is_delimiter)) finish_word();
    word.end = end;
    was_delimiter = is_delimiter;
  };
  for (const Range match : matches) {
    if (match.begin > word.end) take(match.begin, invert);
    take(match.end, !invert);
  }
  if (text.text.size() > word.end) take(text.text.size(), invert);
  finish_word();
}

template <typename Predicate>
std::vector<Range> find_characters(std::string_view text, const Predicate& wanted) {
  std::vector<Range> found;
  for (std::size_t offset = 0; offset < text.size();) {
    const auto [code, size] = character_at(text, offset);
    if (wanted(code)) found.emplace_back(offset, offset + size);
    offset += size;
  }
  return found;
}

auto compile(const Split& step) {
  return [step, regex = Regex{step.pattern}](Word text, const WordSink& sink) {
    split(text, regex.find_all(text.text), step.behavior, step.invert, sink);
  };
}

auto compile(const Digits& step) {
  return [behavior = step.individual ? Behavior::isolated : Behavior::contiguous](Word text, const WordSink& sink) {
    split(text, find_characters(text.text, is_numeric), behavior, false, sink);
  };
}

auto compile(BertPreTokenizer /*step*/) {
  return [](Word text, const WordSink& sink) {
    split(text, find_characters(text.text, is_white_space), Behavior::removed, false, [&sink](Word word) {
      split(word, find_characters(word.text, is_bert_punctuation), Behavior::isolated, false, sink);
    });
  };
}

auto compile(const ByteLevel& step) {
  return [step, regex = Regex{{std::string{gpt2_pattern}, true}}](Word text, const WordSink& sink) {
    std::string spaced;
    if (step.add_prefix_space && !text.text.starts_with(' ')) text.text = spaced.append(" ").append(text.text);
    const auto spell = [&sink](Word word) { sink({byte_level_spelling(word.text), word.starts_input}); };
    if (step.use_regex) {
      split(text, regex.find_all(text.text), Behavior::isolated, false, spell);
    } else {
      spell(text);
    }
  };
}

auto compile(const Metaspace& step) {
  return [step, mark = character_at(step.replacement, 0).code](Word text, const WordSink& sink) {
    std::string marked = replace_all(text.text, " ", step.replacement);
    const bool prepend =
        step.prepend == Metaspace::Scheme::always || (step.prepend == Metaspace::Scheme::first && text.starts_input);
    if (prepend && !marked.starts_with(step.replacement)) marked.insert(0, step.replacement);
    std::vector<Range> marks;
    if (step.split) marks = find_characters(marked, [mark](char32_t code) { return code == mark; });
    split({marked, text.starts_input}, marks, Behavior::merged_with_next, false, sink);
  };
}

}  // namespace

PreTokenizer::PreTokenizer(std::span<const PreTokenizerStep> steps) {
  for (const PreTokenizerStep& step : steps) {
    std::visit([this](const auto& settings) { steps_.emplace_back(compile(settings)); }, step);
  }
}

void PreTokenizer::cut_from(std::size_t step, Word text, const WordSink& sink) const {
  if (text.text.empty()) return;
  if (step == steps_.size()) {
    sink(text);
    return;
  }
  const auto next = [&](Word word) { cut_from(step + 1, word, sink); };
  steps_[step](text, std::cref(next));
}

}  // namespace slipway::tokenizer
