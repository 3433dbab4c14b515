#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "base/format.h"
#include "text/tokenizer/readers.h"
#include "text/tokenizer/token_index.h"

namespace slipway::tokenizer {
namespace {

/// An added token before it has an id.
struct Entry {
  std::string content;
  AddedToken token;
};

/// `field` is a spelling, or an object with the spelling and its flags.
Entry read_entry(const Field& field, bool special) {
  if (field.is_text()) return {field.text(), {.special = special, .normalized = !special}};
  special = special || field["special"].flag(false);
  return {field["content"].text(),
          {.special = special,
           .normalized = field["normalized"].flag(!special),
           .single_word = field["single_word"].flag(false),
           .lstrip = field["lstrip"].flag(false),
           .rstrip = field["rstrip"].flag(false)}};
}

/// The added tokens that the files list, in order of their stated ids.
std::map<std::int64_t, Entry> listed_entries(const Documents& documents) {
  std::map<std::int64_t, Entry> entries;
  if (const Field listed = documents.settings["added_tokens_decoder"]) {
    for (const Field& field : listed.members()) {
      std::int64_t id = 0;
      const std::string_view key = field.key();
      if (std::from_chars(key.begin(), key.end(), id).ptr != key.end()) field.fail("must have an id as its key");
      entries[id] = read_entry(field, false);
    }
    return entries;
  }
  for (const Field& id : documents.added_tokens.members()) {
    entries[id.integer()] = {std::string{id.key()}, {.normalized = true}};
  }
  for (const Field& field : documents.tokenizer["added_tokens"].items()) {
    entries[field["id"].integer()] = read_entry(field, false);
  }
  return entries;
}

/// special_tokens_map.json wins, but only beside a tokenizer_config.json from before added_tokens_decoder.
Field setting(const Documents& documents, std::string_view key) {
  const Field old = documents.special_tokens_map[key];
  return old.is_given() && !documents.settings["added_tokens_decoder"] ? old : documents.settings[key];
}

struct Role {
  std::string_view key;
  std::optional<Token> Definition::* id;
  std::string_view defaults[4];  ///< By TokenizerClass.
};

constexpr Role roles[] = {
    {"bos_token", &Definition::bos, {"", "<|endoftext|>", "<s>", ""}},
    {"eos_token", &Definition::eos, {"", "<|endoftext|>", "</s>", "<|endoftext|>"}},
    {"unk_token", &Definition::unknown, {"", "<|endoftext|>", "<unk>", "<|endoftext|>"}},
    {"sep_token", nullptr, {}},
    {"pad_token", &Definition::padding, {"", "", "", "<|endoftext|>"}},
    {"cls_token", nullptr, {}},
    {"mask_token", nullptr, {}},
};

/// Special tokens with no standard role: those under keys like "image_token", and the extra ones.
std::vector<Field> other_special_tokens(const Documents& documents) {
  std::vector<Field> fields;
  for (const Field& field : documents.settings.members()) {
    const bool has_role = std::ranges::contains(roles, field.key(), &Role::key);
    if (field.key().ends_with("_token") && field.is_text() && !has_role) fields.push_back(field);
  }
  Field extras = setting(documents, "extra_special_tokens");
  if (!extras) extras = documents.settings["additional_special_tokens"];
  if (!extras) extras = setting(documents, "additional_special_tokens");
  for (const Field& field : extras.is_object() ? extras.members() : extras.items()) fields.push_back(field);
  return fields;
}

/// Gives ids as the `tokenizers` library does, whatever the files state: a token keeps its id in the vocabulary, or
/// else takes the next one.
class Registry {
 public:
  explicit Registry(const std::vector<std::string>& tokens)
      : index_{tokens}, next_id_(tokens.size() - std::ranges::count(tokens, std::string{})) {}

  /// The token of this spelling, which gets the entry's flags if it is new or `replace` is set. Null if it is empty.
  AddedToken* add(Entry entry, bool replace) {
    if (entry.content.empty()) return nullptr;
    const auto [place, is_new] = added_.try_emplace(entry.content);
    AddedToken& token = place->second;
    entry.token.id = is_new ? index_.find(entry.content).value_or(next_id_) : token.id;
    next_id_ = std::max(next_id_, entry.token.id + 1);
    if (is_new || replace) token = entry.token;
    return &token;
  }

  void store(Definition& definition, const Field& vocabulary) const {
    for (const auto& [content, token] : added_) {
      if (std::cmp_greater_equal(token.id, definition.tokens.size())) definition.tokens.resize(token.id + 1);
      std::string& spelling = definition.tokens[token.id];
      if (!spelling.empty() && spelling != content) {
        vocabulary.fail(fmt::format("has gaps in its ids, so the added token {} would share id {} with {}",
                                    json_quoted(content), token.id, json_quoted(spelling)));
      }
      spelling = content;
      definition.added.push_back(token);
    }
    std::ranges::sort(definition.added, {}, &AddedToken::id);
  }

 private:
  TokenIndex index_;
  Token next_id_;
  std::map<std::string, AddedToken> added_;
};

/// An id outside the vocabulary, such as a config class's default, can end nothing and is left out.
void read_end_tokens(const Documents& documents, Definition& definition) {
  std::vector<Token>& ends = definition.end_tokens;
  if (definition.eos) ends.push_back(*definition.eos);
  for (const Field& ids : {documents.generation["eos_token_id"], documents.config["eos_token_id"]}) {
    for (const Field& field : ids && !ids.is_list() ? std::vector{ids} : ids.items()) {
      const std::int64_t id = field.integer();
      if (id >= 0 && id < std::ssize(definition.tokens) && !std::ranges::contains(ends, id)) ends.push_back(id);
    }
  }
  if (!ends.empty()) definition.eos = ends.front();
}

}  // namespace

void read_special_tokens(const Documents& documents, TokenizerClass type, Definition& definition) {
  Registry registry{definition.tokens};
  if (type == TokenizerClass::generic) {
    for (const Field& field : documents.tokenizer["added_tokens"].items()) registry.add(read_entry(field, false), true);
  }
  for (const auto& [id, entry] : listed_entries(documents)) registry.add(entry, true);

  const auto add_special = [&](const Entry& entry) -> std::optional<Token> {
    AddedToken* token = registry.add(entry, false);
    if (token == nullptr) return std::nullopt;
    if (type == TokenizerClass::qwen2) *token = {.id = token->id};  // That class resets the flags.
    token->special = true;
    return token->id;
  };
  for (const Role& role : roles) {
    const Field field = setting(documents, role.key);
    if (field.is_given() && !field) continue;
    const auto id =
        add_special(field ? read_entry(field, true) : Entry{std::string{role.defaults[std::to_underlying(type)]}});
    if (role.id != nullptr) definition.*role.id = id;
  }
  for (const Field& field : other_special_tokens(documents)) add_special(read_entry(field, true));

  registry.store(definition, documents.tokenizer["model"]["vocab"]);
  read_end_tokens(documents, definition);
}

}  // namespace slipway::tokenizer
