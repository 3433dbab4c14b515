#include <map>

#include "base/error.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

constexpr std::size_t max_components = 32;

Pattern checked_pattern(const Field& field, Pattern pattern) {
  try {
    const Regex checked{pattern};
  } catch (const Error& error) {
    field.fail(fmt::format("cannot be used: {}", error.what()));
  }
  return pattern;
}

Pattern read_pattern(const Field& field) {
  const bool is_regex = static_cast<bool>(field["Regex"]);
  return checked_pattern(field, {field[is_regex ? "Regex" : "String"].text(), is_regex});
}

NormalizerStep read_normalizer(const Field& step) {
  const std::string_view type = step["type"].text();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return NormalForm{.composed = type.ends_with('C'), .compatibility = type.contains('K')};
  }
  if (type == "Prepend") return Prepend{step["prepend"].text()};
  if (type == "Replace") return Replace{read_pattern(step["pattern"]), step["content"].text()};
  if (type == "BertNormalizer") {
    const bool lowercase = step["lowercase"].flag(true);
    return BertNormalizer{step["clean_text"].flag(true), step["handle_chinese_chars"].flag(true),
                          step["strip_accents"].flag(lowercase), lowercase};
  }
  step["type"].refuse("BertNormalizer, NFC, NFD, NFKC, NFKD, Prepend, Replace and Sequence");
}

Metaspace read_metaspace(const Field& step) {
  Metaspace metaspace{.replacement = step["replacement"].text(), .split = step["split"].flag(true)};
  if (metaspace.replacement.empty() || character_at(metaspace.replacement, 0).size != metaspace.replacement.size()) {
    step["replacement"].fail("must be one character");
  }
  if (const Field scheme = step["prepend_scheme"]) {
    metaspace.prepend = scheme.choice<Metaspace::Scheme>(Metaspace::scheme_names);
  }
  if (!step["add_prefix_space"].flag(true)) metaspace.prepend = Metaspace::Scheme::never;
  return metaspace;
}

PreTokenizerStep read_pre_tokenizer(const Field& step) {
  const std::string_view type = step["type"].text();
  if (type == "ByteLevel") return ByteLevel{step["add_prefix_space"].flag(true), step["use_regex"].flag(true)};
  if (type == "Digits") return Digits{step["individual_digits"].flag(false)};
  if (type == "Metaspace") return read_metaspace(step);
  if (type == "Split") {
    return Split{read_pattern(step["pattern"]), step["behavior"].choice<Split::Behavior>(Split::behavior_names),
                 step["invert"].flag(false)};
  }
  if (type == "BertPreTokenizer") return BertPreTokenizer{};
  step["type"].refuse("BertPreTokenizer, ByteLevel, Digits, Metaspace, Split and Sequence");
}

Decoder read_decoder(const Field& field) {
  if (!field) field.fail("is missing, so tokens cannot be turned back into text; save the tokenizer with a decoder");
  const std::vector<Field> steps = components_of(field, "decoders");
  auto step = steps.begin();
  const auto next_is = [&](std::string_view type) { return step != steps.end() && (*step)["type"].text() == type; };

  Decoder decoder;
  if (steps.size() == 1 && next_is("ByteLevel")) return {.byte_level = true};
  if (next_is("Metaspace")) {
    const Metaspace metaspace = read_metaspace(*step++);
    decoder = {.space = metaspace.replacement, .strip_leading_space = metaspace.prepend != Metaspace::Scheme::never};
  } else if (next_is("Replace") && (*step)["pattern"]["String"] && (*step)["content"].text() == " ") {
    decoder.space = (*step++)["pattern"]["String"].text();
  }
  decoder.byte_fallback = next_is("ByteFallback");
  if (decoder.byte_fallback) ++step;
  if (next_is("Fuse")) {
    ++step;
    if (next_is("Strip") && (*step)["content"].text() == " " && (*step)["start"].integer() == 1 &&
        (*step)["stop"].is_zero()) {
      decoder.strip_leading_space = true;
      ++step;
    }
  }
  if (step != steps.end()) {
    (*step)["type"].refuse(
        "ByteLevel alone, or in this order: Metaspace or a Replace by a space, ByteFallback, Fuse, and a Strip of "
        "one leading space");
  }
  return decoder;
}

}  // namespace

Pattern read_regex(const Field& field) { return checked_pattern(field, {field.text(), true}); }

std::vector<Field> components_of(const Field& component, std::string_view list) {
  if (!component) return {};
  if (component["type"].text() != "Sequence") return {component};
  std::vector<Field> components;
  for (const Field& item : component[list].items()) {
    for (Field& inner : components_of(item, list)) components.push_back(std::move(inner));
    if (components.size() > max_components) component.fail(fmt::format("has over {} steps", max_components));
  }
  return components;
}

Pipeline read_pipeline(const Field& tokenizer) {
  Pipeline pipeline;
  for (const Field& step : components_of(tokenizer["normalizer"], "normalizers")) {
    pipeline.normalizers.push_back(read_normalizer(step));
  }
  // Each of these two may lengthen every word, so a series of them would multiply the text.
  std::map<std::string_view, int> lengthening;
  for (const Field& step : components_of(tokenizer["pre_tokenizer"], "pretokenizers")) {
    pipeline.pre_tokenizers.push_back(read_pre_tokenizer(step));
    const std::string_view type = step["type"].text();
    if ((type == "ByteLevel" || type == "Metaspace") && ++lengthening[type] > 2) {
      step.fail(fmt::format("is a third {}, which is not supported", type));
    }
  }
  if (const Field model = tokenizer["model"]; is_word_piece(model)) {
    WordPiece& settings = pipeline.word_piece.emplace();
    if (const Field prefix = model["continuing_subword_prefix"]) settings.prefix = prefix.text();
    if (const Field most = model["max_input_chars_per_word"]) settings.max_word_characters = most.integer(0);
    pipeline.decoder.strip_leading_space = true;
    return pipeline;
  }
  pipeline.byte_fallback = tokenizer["model"]["byte_fallback"].flag(false);
  pipeline.ignore_merges = tokenizer["model"]["ignore_merges"].flag(false);
  pipeline.decoder = read_decoder(tokenizer["decoder"]);
  return pipeline;
}

}  // namespace slipway::tokenizer
