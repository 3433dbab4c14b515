#include "formats/gguf/vocabulary_style.h"

#include <algorithm>

#include "base/error.h"
#include "base/field.h"
#include "text/tokenizer/pipelines.h"

namespace slipway {
namespace {

using tokenizer::Pipeline;
using Scheme = tokenizer::Metaspace::Scheme;

/// What one of llama.cpp's names for a byte-level pre-tokenizer means.
struct NamedSplit {
  std::string_view name;
  std::string_view pattern;
  bool single_digits = false;
  bool ignore_merges = false;
  bool nfc = false;
  bool add_bos = false;
};

/// Of those that mean the same, the first is written.
constexpr NamedSplit named_splits[] = {
    {.name = "gpt-2", .pattern = tokenizer::gpt2_pattern},
    {.name = "phi-2", .pattern = tokenizer::gpt2_pattern},
    {.name = "smollm", .pattern = tokenizer::gpt2_pattern, .single_digits = true},
    {.name = "starcoder", .pattern = tokenizer::gpt2_pattern, .single_digits = true},
    {.name = "refact", .pattern = tokenizer::gpt2_pattern, .single_digits = true},
    {.name = "llama-bpe", .pattern = tokenizer::llama3_pattern, .ignore_merges = true, .add_bos = true},
    {.name = "llama3", .pattern = tokenizer::llama3_pattern, .ignore_merges = true, .add_bos = true},
    {.name = "llama-v3", .pattern = tokenizer::llama3_pattern, .ignore_merges = true, .add_bos = true},
    {.name = "dbrx", .pattern = tokenizer::llama3_pattern},
    {.name = "smaug-bpe", .pattern = tokenizer::llama3_pattern},
    {.name = "qwen2", .pattern = tokenizer::qwen2_pattern, .nfc = true},
    {.name = "deepseek-r1-qwen", .pattern = tokenizer::qwen2_pattern, .nfc = true},
    {.name = "tekken", .pattern = tokenizer::tekken_pattern, .ignore_merges = true, .add_bos = true},
    {.name = "gpt-4o", .pattern = tokenizer::gpt4o_pattern},
};

std::string known_names() {
  std::vector<std::string> names;
  for (const NamedSplit& split : named_splits) names.emplace_back(split.name);
  return format_list(names, names.size());
}

const NamedSplit& split_of(const VocabularyStyle& style) {
  if (style.model != "gpt2") {
    throw Error{Kind::bad_input,
                R"(tokenizer.ggml.model is {}, which is not supported; Slipway has "gpt2" and "llama")",
                json_quoted(style.model)};
  }
  const auto* split = std::ranges::find(named_splits, style.pre_tokenizer, &NamedSplit::name);
  if (split == std::end(named_splits)) {
    throw Error{Kind::bad_input, "tokenizer.ggml.pre is {}, which is not supported; Slipway has {}",
                json_quoted(style.pre_tokenizer), known_names()};
  }
  return *split;
}

Pipeline sentencepiece_pipeline(const VocabularyStyle& style) {
  if (!style.metaspace) return tokenizer::space_marking_pipeline(style.add_space_prefix);
  return tokenizer::metaspace_pipeline(style.add_space_prefix ? *style.metaspace : Scheme::never);
}

/// The usual spelling of a pipeline that gives the same words.
Pipeline in_usual_form(Pipeline pipeline) {
  using tokenizer::Split;
  auto* split = pipeline.pre_tokenizers.empty() ? nullptr : std::get_if<Split>(&pipeline.pre_tokenizers.front());
  if (split == nullptr) return pipeline;
  const tokenizer::NormalizerStep marks_spaces = tokenizer::space_marking_pipeline(false).normalizers.back();
  if (split->invert && split->behavior == Split::Behavior::removed) {
    // Phi-4 removes what lies between the matches, and each named pattern leaves nothing there.
    if (split->pattern.is_regex) *split = {.pattern = split->pattern};
  } else if (split->pattern == tokenizer::Pattern{" "} && !pipeline.normalizers.empty() &&
             pipeline.normalizers.back() == marks_spaces) {
    // Gemma splits at spaces, when none is left.
    pipeline.pre_tokenizers.erase(pipeline.pre_tokenizers.begin());
  }
  return pipeline;
}

std::vector<VocabularyStyle> all_styles() {
  std::vector<VocabularyStyle> styles;
  for (const NamedSplit& split : named_splits) {
    styles.push_back({.model = "gpt2", .pre_tokenizer{split.name}});
    styles.push_back({.model = "gpt2", .pre_tokenizer{split.name}, .nfc = !split.nfc});
  }
  for (const Scheme scheme : {Scheme::never, Scheme::first, Scheme::always}) {
    VocabularyStyle style{.model = "llama", .pre_tokenizer = "default", .add_space_prefix = scheme != Scheme::never};
    styles.push_back(style);
    style.metaspace = scheme;
    styles.push_back(style);
  }
  return styles;
}

}  // namespace

VocabularyStyle style_of(const Pipeline& pipeline) {
  const Pipeline usual = in_usual_form(pipeline);
  for (const VocabularyStyle& style : all_styles()) {
    Pipeline named = pipeline_of(style);
    // GGUF ties this to the prefix, and it changes no token.
    named.decoder.strip_leading_space = pipeline.decoder.strip_leading_space;
    if (named == usual) return style;
  }
  throw Error{Kind::bad_input,
              "GGUF cannot hold this tokenizer, since none of llama.cpp's that Slipway knows (SentencePiece's BPE, {}) "
              "has its structure: {}",
              known_names(), tokenizer::describe(pipeline)};
}

Pipeline pipeline_of(const VocabularyStyle& style) {
  if (style.is_sentencepiece()) return sentencepiece_pipeline(style);
  const NamedSplit& split = split_of(style);
  Pipeline pipeline = tokenizer::byte_level_pipeline(split.pattern);
  pipeline.ignore_merges = split.ignore_merges;
  if (split.single_digits) pipeline.pre_tokenizers.emplace(pipeline.pre_tokenizers.begin(), tokenizer::Digits{true});
  if (style.nfc.value_or(split.nfc)) pipeline.normalizers.emplace_back(tokenizer::nfc);
  return pipeline;
}

bool adds_bos_by_default(const VocabularyStyle& style) { return style.is_sentencepiece() || split_of(style).add_bos; }

}  // namespace slipway
