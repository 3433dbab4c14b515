#include <algorithm>
#include <span>

#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/readers.h"

namespace slipway::tokenizer {
namespace {

struct ClassRule {
  std::string_view name;
  TokenizerClass type;
  bool overrides_files = false;
};

constexpr ClassRule classes[] = {
    {"BertTokenizer", TokenizerClass::bert},           {"DistilBertTokenizer", TokenizerClass::bert},
    {"CodeGenTokenizer", TokenizerClass::gpt2},        {"GemmaTokenizer", TokenizerClass::gemma},
    {"GPT2Tokenizer", TokenizerClass::gpt2},           {"LlamaTokenizer", TokenizerClass::llama},
    {"Qwen2Tokenizer", TokenizerClass::qwen2},         {"PreTrainedTokenizer", TokenizerClass::generic},
    {"MistralCommonBackend", TokenizerClass::generic}, {"TokenizersBackend", TokenizerClass::generic},
};

/// AutoTokenizer's class for a model type. For any other type it is the generic one.
constexpr ClassRule registered_classes[] = {
    {"bert", TokenizerClass::bert},
    {"distilbert", TokenizerClass::bert},
    {"gemma", TokenizerClass::gemma},
    {"gemma2", TokenizerClass::gemma},
    {"gemma3", TokenizerClass::gemma},
    {"gemma3_text", TokenizerClass::gemma},
    {"gpt2", TokenizerClass::gpt2},
    {"gptj", TokenizerClass::gpt2},
    {"ministral", TokenizerClass::generic, true},
    {"mistral", TokenizerClass::generic, true},
    {"phi", TokenizerClass::gpt2},
    {"phi3", TokenizerClass::generic, true},
    {"qwen2", TokenizerClass::qwen2, true},
    {"qwen3", TokenizerClass::qwen2},
};

const ClassRule* find_rule(std::span<const ClassRule> rules, std::string_view name) {
  const auto rule = std::ranges::find(rules, name, &ClassRule::name);
  return rule == rules.end() ? nullptr : &*rule;
}

}  // namespace

TokenizerClass choose_class(const Documents& documents) {
  const Field model_type = documents.config["model_type"];
  const ClassRule* registered = model_type ? find_rule(registered_classes, model_type.text()) : nullptr;
  const Field named =
      (documents.settings["tokenizer_class"] ? documents.settings : documents.config)["tokenizer_class"];
  if (registered != nullptr && (registered->overrides_files || !named)) return registered->type;
  if (!named) return TokenizerClass::generic;

  std::string_view name = named.text();
  if (name.ends_with("Fast")) name.remove_suffix(4);
  const ClassRule* rule = find_rule(classes, name);
  if (rule == nullptr) {
    named.refuse(
        "BertTokenizer, CodeGenTokenizer, DistilBertTokenizer, GemmaTokenizer, GPT2Tokenizer, LlamaTokenizer, "
        "Qwen2Tokenizer, and PreTrainedTokenizerFast, which uses tokenizer.json as it is");
  }
  // Some byte-level tokenizers, such as DeepSeek's, name Llama's class. transformers knows those by their Hub names.
  const Field decoder = documents.tokenizer["decoder"]["type"];
  if (rule->type == TokenizerClass::llama && decoder && decoder.text() == "ByteLevel") return TokenizerClass::generic;
  return rule->type;
}

Pipeline class_pipeline(TokenizerClass type, const Field& settings) {
  if (type == TokenizerClass::bert) {
    const bool lowercase = settings["do_lower_case"].flag(true);
    return {.normalizers = {BertNormalizer{.handle_chinese_chars = settings["tokenize_chinese_chars"].flag(true),
                                           .strip_accents = settings["strip_accents"].flag(lowercase),
                                           .lowercase = lowercase}},
            .pre_tokenizers = {BertPreTokenizer{}},
            .decoder = {.strip_leading_space = true},
            .word_piece = WordPiece{}};
  }
  const Field add_prefix_space = settings["add_prefix_space"];
  if (type == TokenizerClass::gemma) return space_marking_pipeline(false);
  if (type == TokenizerClass::gpt2) return byte_level_pipeline(gpt2_pattern, add_prefix_space.flag(false));
  if (type == TokenizerClass::qwen2) {
    Pipeline pipeline = byte_level_pipeline(qwen2_pattern, add_prefix_space.flag(false));
    pipeline.normalizers = {nfc};
    return pipeline;
  }
  using enum Metaspace::Scheme;
  if (!add_prefix_space.flag(true)) return metaspace_pipeline(never);
  return metaspace_pipeline(settings["legacy"].flag(false) ? always : first);
}

}  // namespace slipway::tokenizer
