#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "base/format.h"
#include "text/tokenizer/readers.h"

namespace slipway::tokenizer {
namespace {

constexpr std::size_t max_end_tokens = 1024;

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

/// special_tokens_map.json wins, but only beside a tokenizer_config.json from before added_tokens_decoder.
Field setting(const Documents& documents, std::string_view key) {
  const Field old = documents.special_tokens_map[key];
  return old.is_given() && !documents.settings["added_tokens_decoder"] ? old : documents.settings[key];
}

struct Role {
  std::string_view key;
  std::optional<Token> Definition::* id;
  std::string_view defaults[6];  ///< By TokenizerClass.
};

constexpr Role roles[] = {
    {"bos_token", &Definition::bos, {"", "<|endoftext|>", "<s>", "", "<bos>"}},
    {"eos_token", &Definition::eos, {"", "<|endoftext|>", "</s>", "<|endoftext|>", "<eos>"}},
    {"unk_token", &Definition::unknown, {"", "<|endoftext|>", "<unk>", "<|endoftext|>", "<unk>", "[UNK]"}},
    {"sep_token", nullptr, {"", "", "", "", "", "[SEP]"}},
    {"pad_token", &Definition::padding, {"", "", "", "<|endoftext|>", "<pad>", "[PAD]"}},
    {"cls_token", nullptr, {"", "", "", "", "", "[CLS]"}},
    {"mask_token", nullptr, {"", "", "", "", "<mask>", "[MASK]"}},
};

/// The spellings that have a role, and the extra ones in tokenizer_config.json.
std::set<std::string, std::less<>> named_spellings(const Documents& documents) {
  std::set<std::string, std::less<>> spellings;
  for (const Role& role : roles) {
    if (const Field field = setting(documents, role.key)) spellings.insert(read_entry(field, true).content);
  }
  for (const std::string_view key : {"extra_special_tokens", "additional_special_tokens"}) {
    if (!documents.settings[key].is_list()) continue;
    for (const Field& field : documents.settings[key].items()) spellings.insert(read_entry(field, true).content);
  }
  return spellings;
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
  const auto named = named_spellings(documents);
  for (const Field& id : documents.added_tokens.members()) {
    entries[id.integer()] = {std::string{id.key()}, {.normalized = !named.contains(id.key())}};
  }
  for (const Field& field : documents.tokenizer["added_tokens"].items()) {
    entries[field["id"].integer()] = read_entry(field, false);
  }
  return entries;
}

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
  explicit Registry(const TokenTable& tokens) : tokens_{&tokens}, next_id_(tokens.count()) {}

  /// The token of this spelling, which gets the entry's flags if it is new or `replace` is set. Null if it is empty.
  AddedToken* add(Entry entry, bool replace) {
    if (entry.content.empty()) return nullptr;
    const auto [place, is_new] = added_.try_emplace(entry.content);
    AddedToken& token = place->second;
    entry.token.id = is_new ? tokens_->find(entry.content).value_or(next_id_) : token.id;
    next_id_ = std::max(next_id_, entry.token.id + 1);
    if (is_new || replace) token = entry.token;
    return &token;
  }

  /// Forgets a token if it is the last, and lies beyond both the vocabulary and a model's `rows`.
  void drop_if_beyond(const std::string& content, std::int64_t rows) {
    const auto place = added_.find(content);
    if (place == added_.end() || tokens_->find(content)) return;
    if (place->second.id == next_id_ - 1 && place->second.id >= rows) added_.erase(place);
  }

  void store(Definition& definition, const Field& vocabulary) const {
    for (const auto& [content, token] : added_) {
      const std::string_view spelling = token.id < std::ssize(definition.tokens) ? definition.tokens[token.id] : "";
      if (!spelling.empty() && spelling != content) {
        vocabulary.fail(fmt::format("has gaps in its ids, so the added token {} would share id {} with {}",
                                    json_quoted(content), token.id, json_quoted(spelling)));
      }
      if (spelling.empty()) definition.tokens.add(token.id, content);
      definition.added.push_back(token);
    }
    std::ranges::sort(definition.added, {}, &AddedToken::id);
  }

 private:
  const TokenTable* tokens_;
  Token next_id_;
  std::map<std::string, AddedToken> added_;
};

/// An id outside the vocabulary, such as a config class's default, can end nothing and is left out.
void read_end_tokens(const Documents& documents, Definition& definition) {
  std::vector<Token>& ends = definition.end_tokens;
  if (definition.eos) ends.push_back(*definition.eos);
  for (const Field& ids : {documents.generation["eos_token_id"], documents.config["eos_token_id"]}) {
    for (const Field& field : ids && !ids.is_list() ? std::vector{ids} : ids.items(max_end_tokens)) {
      const std::int64_t id = field.integer();
      if (id >= 0 && id < std::ssize(definition.tokens) && !std::ranges::contains(ends, id)) ends.push_back(id);
    }
  }
  if (!ends.empty()) definition.eos = ends.front();
}

}  // namespace

std::map<std::int64_t, std::string> listed_spellings(const Documents& documents) {
  std::map<std::int64_t, std::string> spellings;
  for (auto& [id, entry] : listed_entries(documents)) spellings[id] = std::move(entry.content);
  return spellings;
}

void read_special_tokens(const Documents& documents, TokenizerClass type, const Field& vocabulary,
                         Definition& definition) {
  Registry registry{definition.tokens};
  for (const AddedToken& token : std::exchange(definition.added, {})) {
    registry.add({std::string{definition.tokens[token.id]}, token}, true);
  }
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
    const auto implied = role.id != nullptr ? definition.*role.id : std::nullopt;
    const std::string_view usual = implied ? definition.tokens[*implied] : role.defaults[std::to_underlying(type)];
    const auto id = add_special(field ? read_entry(field, true) : Entry{std::string{field.is_given() ? "" : usual}});
    if (role.id != nullptr) definition.*role.id = id;
    if (type != TokenizerClass::bert || !id) continue;
    if (role.key == "cls_token") definition.before_prompt = {*id};
    if (role.key == "sep_token") definition.after_prompt = {*id};
  }
  for (const Field& field : other_special_tokens(documents)) add_special(read_entry(field, true));

  // Gemma 3's text-only models have no row for the image token of the tokenizer that they share with the others.
  if (const Field image = documents.settings["image_token"], rows = documents.config["vocab_size"]; image && rows) {
    registry.drop_if_beyond(read_entry(image, true).content, rows.integer());
  }
  registry.store(definition, vocabulary);
  read_end_tokens(documents, definition);
}

}  // namespace slipway::tokenizer
