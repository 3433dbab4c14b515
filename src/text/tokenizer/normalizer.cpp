#include "text/tokenizer/normalizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/bert_characters.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

/// NFKD makes at most 11 bytes of one.
constexpr std::size_t max_growth = 32;

void require_within(const TracedText& text, std::size_t max_size) {
  if (text.text().size() <= max_size) return;
  throw Error{Kind::bad_input, "the tokenizer's normalizer makes the text over {} times as long", max_growth};
}

/// Appends `changed` in place of `range`. Bytes that the two share at their ends keep their marks.
void append_changed(TracedText& result, const TracedText& source, Range range, std::string_view changed) {
  const std::string_view original = range.of(source.text());
  const std::size_t head = std::ranges::mismatch(original, changed).in1 - original.begin();
  changed.remove_prefix(head);
  const std::size_t tail =
      std::mismatch(original.rbegin(), original.rend() - head, changed.rbegin(), changed.rend()).first -
      original.rbegin();
  changed.remove_suffix(tail);
  const Range middle{range.begin + head, range.end - tail};
  result.append(source, {range.begin, middle.begin});
  result.append(changed, source.touches_literal(middle.size() > 0 ? middle : range));
  result.append(source, {middle.end, range.end});
}

/// No normal form changes ASCII or joins it to what comes before, so only the stretches between need any work.
auto compile(NormalForm form) {
  return [form](const TracedText& source, std::size_t /*max_size*/) {
    const std::string& text = source.text();
    TracedText result;
    for (std::size_t done = 0; done < text.size();) {
      const auto first = std::find_if_not(text.begin() + done, text.end(), is_ascii);
      Range stretch(first - text.begin(), std::find_if(first, text.end(), is_ascii) - text.begin());
      if (stretch.begin > done) --stretch.begin;
      result.append(source, {done, stretch.begin});
      append_changed(result, source, stretch, to_normal_form(stretch.of(text), form));
      done = stretch.end;
    }
    return result;
  };
}

auto compile(const Prepend& step) {
  return [prefix = step.text](const TracedText& source, std::size_t /*max_size*/) {
    TracedText result;
    if (!source.text().empty()) result.append(prefix, source.touches_literal({0, 1}));
    result.append(source, source.whole());
    return result;
  };
}

auto compile(const Replace& step) {
  return [regex = Regex{step.pattern}, content = step.content](const TracedText& source, std::size_t max_size) {
    TracedText result;
    std::size_t done = 0;
    for (const Range match : regex.find_all(source.text())) {
      result.append(source, {done, match.begin});
      result.append(content, source.touches_literal(match));
      done = match.end;
      require_within(result, max_size);
    }
    result.append(source, {done, source.text().size()});
    return result;
  };
}

TracedText with_characters_changed(const TracedText& source, BertNormalizer step,
                                   void (*append)(std::string&, char32_t, BertNormalizer)) {
  TracedText result;
  std::string changed;
  for (std::size_t offset = 0; offset < source.text().size();) {
    const auto [code, size] = character_at(source.text(), offset);
    changed.clear();
    append(changed, code, step);
    result.append(changed, source.touches_literal({offset, offset + size}));
    offset += size;
  }
  return result;
}

auto compile(BertNormalizer step) {
  return [step, decompose = compile(NormalForm{})](const TracedText& source, std::size_t max_size) {
    const TracedText cleaned = with_characters_changed(source, step, append_cleaned);
    return with_characters_changed(step.strip_accents ? decompose(cleaned, max_size) : cleaned, step, append_folded);
  };
}

}  // namespace

Normalizer::Normalizer(std::span<const NormalizerStep> steps) {
  for (const NormalizerStep& step : steps) {
    std::visit([this](const auto& settings) { steps_.emplace_back(compile(settings)); }, step);
  }
}

TracedText Normalizer::normalize(TracedText text) const {
  const std::size_t max_size = max_growth * (text.text().size() + 1);
  for (const auto& step : steps_) {
    text = step(text, max_size);
    require_within(text, max_size);
  }
  return text;
}

std::string Normalizer::normalize(std::string_view text) const {
  TracedText traced;
  traced.append(text, false);
  return normalize(std::move(traced)).text();
}

}  // namespace slipway::tokenizer
