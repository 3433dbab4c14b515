#include <utility>

#include "base/error.h"
#include "tensor/side_document.h"
#include "text/tokenizer.h"
#include "text/tokenizer/class_override.h"
#include "text/tokenizer/readers.h"

namespace slipway::tokenizer {
namespace {

/// Of a post-processor's pieces, and of the ids in each.
constexpr std::size_t max_template_items = 64;

Documents open_documents(const Checkpoint& checkpoint, Field tokenizer) {
  const SideFiles& files = checkpoint.files;
  Documents documents{.tokenizer = std::move(tokenizer),
                      .settings = side_document(files, "tokenizer_config.json"),
                      .special_tokens_map = side_document(files, "special_tokens_map.json"),
                      .added_tokens = side_document(files, "added_tokens.json"),
                      .generation = side_document(files, "generation_config.json"),
                      .config = {checkpoint.origin + ": config.json", checkpoint.config}};
  if (const Field split = documents.settings["split_special_tokens"]; split.flag(false)) {
    split.fail("is not supported; remove it, since special tokens in a message stay text anyway");
  }
  return documents;
}

/// Does what the class does with a vocabulary, whichever file it came from.
void apply_class(const Documents& documents, TokenizerClass type, const Field& vocabulary, Definition& definition) {
  if (type != TokenizerClass::generic) definition.pipeline = class_pipeline(type, documents.settings);
  read_special_tokens(documents, type, vocabulary, definition);
  if (type == TokenizerClass::gemma) {
    definition.substitute = definition.unknown;
    definition.fuse_substitutes = true;
  }
  if (type == TokenizerClass::bert) definition.substitute = definition.unknown;
  if (definition.pipeline.word_piece && !definition.substitute) {
    vocabulary.fail("has no unk_token, which WordPiece needs for the words that it cannot spell");
  }
}

void read_template(const Field& processor, Definition& definition) {
  std::vector<Token> before;
  bool after_text = false;
  for (const Field& piece : processor["single"].items(max_template_items)) {
    if (piece["Sequence"]) {
      if (std::exchange(after_text, true)) piece.fail("repeats the text, which is not supported");
      continue;
    }
    const Field ids = processor["special_tokens"][piece["SpecialToken"]["id"].text()]["ids"];
    if (!ids) piece.fail("names a token that special_tokens does not list");
    for (const Field& token : ids.items(max_template_items)) {
      (after_text ? definition.after_prompt : before).push_back(token.id(definition.tokens.size()));
    }
  }
  if (!after_text) processor["single"].fail("has no place for the text");
  definition.before_prompt.insert(definition.before_prompt.begin(), before.begin(), before.end());
}

void read_post_processor(const Field& processor, Definition& definition) {
  const std::string_view type = processor["type"].text();
  if (type == "TemplateProcessing") {
    read_template(processor, definition);
  } else if (type == "BertProcessing") {
    const auto id_of = [&](const Field& spelling_and_id) {
      const std::vector<Field> parts = spelling_and_id.items();
      if (parts.size() != 2) spelling_and_id.must_be("a token and its id");
      return parts[1].id(definition.tokens.size());
    };
    definition.before_prompt.insert(definition.before_prompt.begin(), id_of(processor["cls"]));
    definition.after_prompt.push_back(id_of(processor["sep"]));
  } else if (type != "ByteLevel") {  // That one changes only offsets.
    processor["type"].refuse("TemplateProcessing, BertProcessing, ByteLevel and Sequence");
  }
}

Definition from_tokenizer_json(const Checkpoint& checkpoint) {
  Definition definition;
  const Documents documents =
      open_documents(checkpoint, read_tokenizer_json(*checkpoint.files.at("tokenizer.json"), definition));
  const Field model = documents.tokenizer["model"];
  // A GGUF file states its own pipeline, whatever its architecture.
  const TokenizerClass type = checkpoint.format == "gguf" ? TokenizerClass::generic : choose_class(documents);
  if (type == TokenizerClass::generic) {
    definition.pipeline = read_pipeline(documents.tokenizer);
    if (model["unk_token"]) definition.substitute = definition.tokens.find(model["unk_token"].text());
    definition.fuse_substitutes = model["fuse_unk"].flag(false);
  } else if (is_word_piece(model) != (type == TokenizerClass::bert)) {
    model.fail(
        "is not of the kind that the tokenizer's class needs; set tokenizer_class in tokenizer_config.json to "
        "PreTrainedTokenizerFast, which uses this file as it is");
  }
  apply_class(documents, type, model["vocab"], definition);
  if (type == TokenizerClass::bert) return definition;  // That class has a post-processor of its own.
  for (const Field& processor : components_of(documents.tokenizer["post_processor"], "processors")) {
    read_post_processor(processor, definition);
  }
  return definition;
}

/// The file that a class reads in place of tokenizer.json.
std::string choose_vocabulary_file(const Checkpoint& checkpoint, TokenizerClass type) {
  const SideFiles& files = checkpoint.files;
  if (type == TokenizerClass::bert) {
    if (files.contains("vocab.txt")) return "vocab.txt";
    throw Error{Kind::bad_input,
                "{}: the tokenizer's class is BERT's, and needs tokenizer.json or vocab.txt; copy the base model's "
                "tokenizer files here",
                checkpoint.origin};
  }
  if (type == TokenizerClass::gpt2 || type == TokenizerClass::qwen2) {
    if (files.contains("vocab.json") && files.contains("merges.txt")) return "vocab.json";
    throw Error{Kind::bad_input,
                "{}: the tokenizer's class is byte-level, and needs tokenizer.json, or vocab.json with merges.txt; "
                "copy the base model's tokenizer files here",
                checkpoint.origin};
  }
  for (const char* name : {"tekken.json", "tokenizer.model"}) {
    if (files.contains(name)) return name;
  }
  if (!files.contains("vocab.json")) {
    throw Error{Kind::bad_input,
                "{}: vocab.txt does not say how text is cut into words; set tokenizer_class in tokenizer_config.json "
                "to BertTokenizer, or add tokenizer.json",
                checkpoint.origin};
  }
  throw Error{Kind::bad_input,
              "{}: vocab.json and merges.txt do not say how text is cut into words; set tokenizer_class in "
              "tokenizer_config.json to GPT2Tokenizer, CodeGenTokenizer or Qwen2Tokenizer, or add tokenizer.json",
              checkpoint.origin};
}

Definition from_other_files(const Checkpoint& checkpoint) {
  const Documents documents = open_documents(checkpoint, {"tokenizer.json", nullptr});
  TokenizerClass type = choose_class(documents);
  const std::string name = choose_vocabulary_file(checkpoint, type);
  const ByteSource& file = *checkpoint.files.at(name);
  const bool is_tekken = name == "tekken.json";
  Definition definition;
  if (is_tekken) {
    definition = read_tekken(file);
    type = TokenizerClass::generic;
  } else if (name == "vocab.txt") {
    definition.tokens = read_token_lines(file);
  } else if (name == "vocab.json") {
    read_vocabulary_and_merges(file, *checkpoint.files.at("merges.txt"), definition);
  } else {
    definition = read_sentencepiece(file, documents, type);
  }
  apply_class(documents, type, {file.name(), nullptr}, definition);
  if (type == TokenizerClass::bert) return definition;
  const Field& settings = documents.settings;
  if (definition.bos && settings["add_bos_token"].flag(is_tekken)) definition.before_prompt = {*definition.bos};
  if (definition.eos && settings["add_eos_token"].flag(false)) definition.after_prompt = {*definition.eos};
  return definition;
}

}  // namespace

Definition read_definition(const Checkpoint& checkpoint) {
  if (checkpoint.files.contains("tokenizer.json")) return from_tokenizer_json(checkpoint);
  if (has_tokenizer(checkpoint.files)) return from_other_files(checkpoint);
  throw Error{Kind::bad_input,
              "{}: there is no tokenizer.json, tokenizer.model, tekken.json or vocab.txt, nor vocab.json with "
              "merges.txt; copy the base model's tokenizer files here",
              checkpoint.origin};
}

std::optional<std::string> class_override_note(const Checkpoint& checkpoint) {
  if (checkpoint.format != "gguf") return std::nullopt;
  const Documents documents = open_documents(checkpoint, {"tokenizer.json", nullptr});
  const TokenizerClass type = choose_class(documents);
  if (type == TokenizerClass::generic ||
      class_pipeline(type, documents.settings) == read_definition(checkpoint).pipeline) {
    return std::nullopt;
  }
  return fmt::format(
      "AutoTokenizer gives every {} model its family's tokenizer class, which cuts text otherwise than the GGUF file "
      "does, "
      "and Slipway reads the folder likewise. Load tokenizer.json with PreTrainedTokenizerFast to get the file's "
      "tokens.",
      documents.config["model_type"].text());
}

}  // namespace slipway::tokenizer
