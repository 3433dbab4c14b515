#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/pipelines.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/token_index.h"

namespace slipway::tokenizer {
namespace {

struct ClassRule {
  std::string_view name;
  TokenizerClass type;
  bool overrides_files = false;
};

constexpr ClassRule classes[] = {
    {"GPT2Tokenizer", TokenizerClass::gpt2},        {"LlamaTokenizer", TokenizerClass::llama},
    {"Qwen2Tokenizer", TokenizerClass::qwen2},      {"PreTrainedTokenizer", TokenizerClass::generic},
    {"TokenizersBackend", TokenizerClass::generic},
};

/// AutoTokenizer's class for a model type. For any other type it is the generic one.
constexpr ClassRule registered_classes[] = {
    {"gpt2", TokenizerClass::gpt2},          {"gptj", TokenizerClass::gpt2},
    {"phi", TokenizerClass::gpt2},           {"qwen3", TokenizerClass::qwen2},
    {"qwen2", TokenizerClass::qwen2, true},  {"mistral", TokenizerClass::generic, true},
    {"phi3", TokenizerClass::generic, true},
};

/// Absent if there is no such file.
Field open_document(const SideFiles& files, std::string_view name) {
  const auto file = files.find(name);
  if (file == files.end()) return {std::string{name}, nullptr};
  const std::string origin = file->second->name();
  // Python writes all but tokenizer.json, and so may write Infinity.
  const auto parse = name == "tokenizer.json" ? parse_json : parse_python_json;
  return {origin, std::make_shared<const Json>(parse(read_all(*file->second), origin))};
}

const ClassRule* find_rule(std::span<const ClassRule> rules, std::string_view name) {
  const auto rule = std::ranges::find(rules, name, &ClassRule::name);
  return rule == rules.end() ? nullptr : &*rule;
}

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
        "GPT2Tokenizer, LlamaTokenizer, Qwen2Tokenizer, and PreTrainedTokenizerFast, which uses tokenizer.json as "
        "it is");
  }
  // Some byte-level tokenizers, such as DeepSeek's, name Llama's class. transformers knows those by their Hub names.
  const Field decoder = documents.tokenizer["decoder"]["type"];
  if (rule->type == TokenizerClass::llama && decoder && decoder.text() == "ByteLevel") return TokenizerClass::generic;
  return rule->type;
}

Pipeline pipeline_of(const Documents& documents, TokenizerClass type) {
  const Field add_prefix_space = documents.settings["add_prefix_space"];
  if (type == TokenizerClass::generic) return read_pipeline(documents.tokenizer);
  if (type == TokenizerClass::gpt2) return byte_level_pipeline(gpt2_pattern, add_prefix_space.flag(false));
  if (type == TokenizerClass::qwen2) {
    Pipeline pipeline = byte_level_pipeline(qwen2_pattern, add_prefix_space.flag(false));
    pipeline.normalizers = {nfc};
    return pipeline;
  }
  using enum Metaspace::Scheme;
  if (!add_prefix_space.flag(true)) return metaspace_pipeline(never);
  return metaspace_pipeline(documents.settings["legacy"].flag(false) ? always : first);
}

void require_plain_bpe(const Field& model) {
  // Old files leave the type out.
  if (model["type"] && model["type"].text() != "BPE") model["type"].refuse("BPE");
  if (!model["merges"]) model["merges"].fail("is missing, and only BPE models are supported");
  if (model["dropout"] && !model["dropout"].is_zero()) model["dropout"].fail("is not supported; set it to null");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[affix] && !model[affix].text().empty()) model[affix].fail("is not supported");
  }
}

std::vector<std::string> read_vocabulary(const Field& vocabulary) {
  std::vector<std::string> tokens;
  for (const Field& entry : vocabulary.members()) {
    const auto id = static_cast<std::size_t>(entry.id(max_tokens));
    if (id >= tokens.size()) tokens.resize(id + 1);
    if (!tokens[id].empty()) entry.fail(fmt::format("has the same id as {}", json_quoted(tokens[id])));
    tokens[id] = entry.key();
  }
  if (tokens.empty()) vocabulary.fail("has no tokens");
  return tokens;
}

Token find_token(const TokenIndex& index, std::string_view spelling, const Field& user) {
  const auto id = index.find(spelling);
  if (!id) user.fail(fmt::format("needs the token {}, which is not in the vocabulary", json_quoted(spelling)));
  return *id;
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

void read_model(const Field& model, TokenizerClass type, Definition& definition) {
  definition.tokens = read_vocabulary(model["vocab"]);
  const TokenIndex index{definition.tokens};
  for (const Field& merge : model["merges"].items()) {
    const auto [left, right] = sides_of(merge);
    definition.merges.push_back({find_token(index, left, merge), find_token(index, right, merge),
                                 find_token(index, std::string{left}.append(right), merge)});
  }
  if (const Field unknown = model["unk_token"]; unknown && type == TokenizerClass::generic) {
    definition.substitute = index.find(unknown.text());
    definition.fuse_substitutes = model["fuse_unk"].flag(false);
  }
}

void read_template(const Field& processor, Definition& definition) {
  std::vector<Token> before;
  bool after_text = false;
  for (const Field& piece : processor["single"].items()) {
    if (piece["Sequence"]) {
      if (std::exchange(after_text, true)) piece.fail("repeats the text, which is not supported");
      continue;
    }
    const Field ids = processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"];
    if (!ids) piece.fail("names a token that special_tokens does not list");
    for (const Field& token : ids.items()) {
      (after_text ? definition.after_prompt : before).push_back(token.id(definition.tokens.size()));
    }
  }
  if (!after_text) processor["single"].fail("has no place for the text");
  definition.before_prompt.insert(definition.before_prompt.begin(), before.begin(), before.end());
}

}  // namespace

Definition read_definition(const Checkpoint& checkpoint) {
  const SideFiles& files = checkpoint.files;
  if (!files.contains("tokenizer.json")) {
    throw Error{Kind::bad_input,
                "{}: there is no tokenizer.json; copy the base model's tokenizer files here, or write them with "
                "transformers' save_pretrained",
                checkpoint.origin};
  }
  const Documents documents{.tokenizer = open_document(files, "tokenizer.json"),
                            .settings = open_document(files, "tokenizer_config.json"),
                            .special_tokens_map = open_document(files, "special_tokens_map.json"),
                            .added_tokens = open_document(files, "added_tokens.json"),
                            .generation = open_document(files, "generation_config.json"),
                            .config = {checkpoint.origin + ": config.json", checkpoint.config}};
  require_plain_bpe(documents.tokenizer["model"]);
  if (const Field split = documents.settings["split_special_tokens"]; split.flag(false)) {
    split.fail("is not supported; remove it, since special tokens in a message stay text anyway");
  }
  const TokenizerClass type = choose_class(documents);
  Definition definition{.pipeline = pipeline_of(documents, type)};
  read_model(documents.tokenizer["model"], type, definition);
  read_special_tokens(documents, type, definition);
  for (const Field& processor : components_of(documents.tokenizer["post_processor"], "processors")) {
    if (processor["type"].text() == "TemplateProcessing") {
      read_template(processor, definition);
    } else if (processor["type"].text() != "ByteLevel") {  // That one changes only offsets.
      processor["type"].refuse("TemplateProcessing, ByteLevel and Sequence");
    }
  }
  return definition;
}

}  // namespace slipway::tokenizer
