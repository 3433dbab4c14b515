#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "base/json.h"
#include "tensor/checkpoint.h"
#include "text/tokenizer/spelling.h"

namespace slipway {

/// The files of a tokenizer whose first 256 tokens are the bytes in order, for a test to change.
struct TinyTokenizer {
  enum class Family { byte_level, sentencepiece };

  explicit TinyTokenizer(Family family = Family::byte_level) {
    const bool byte_level = family == Family::byte_level;
    json = parse_json(byte_level ? R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
                                       "decoder": {"type": "ByteLevel"}})"
                                 : "{}",
                      "test");
    json["model"] = {{"type", "BPE"}, {"vocab", Json::object()}, {"merges", Json::array()}};
    for (int byte = 0; byte < 256; ++byte) {
      add(byte_level ? tokenizer::byte_level_spelling(std::string(1, static_cast<char>(byte)))
                     : tokenizer::fallback_spelling(byte));
    }
    if (!byte_level) settings["tokenizer_class"] = "LlamaTokenizer";
  }

  Token add(const std::string& spelling) {
    Json& vocabulary = json["model"]["vocab"];
    return vocabulary.emplace(spelling, vocabulary.size()).first->get<Token>();
  }

  Token merge(const std::string& left, const std::string& right) {
    add(left);
    add(right);
    json["model"]["merges"].push_back(Json::array({left, right}));
    return add(left + right);
  }

  /// `flags` is a JSON object.
  Token add_whole(const std::string& spelling, std::string_view flags = R"({"special": true})") {
    Json entry = parse_json(flags, "test");
    entry["content"] = spelling;
    entry["id"] = add(spelling);
    json["added_tokens"].push_back(entry);
    return add(spelling);
  }

  /// `place` is a JSON pointer into tokenizer.json.
  void set(const std::string& place, std::string_view value) {
    json[Json::json_pointer{place}] = parse_json(value, "test");
  }

  void put_before_prompts(Token token) {
    set("/post_processor", R"({"type": "TemplateProcessing",
                               "single": [{"SpecialToken": {"id": "first"}}, {"Sequence": {"id": "A"}}]})");
    json["post_processor"]["special_tokens"]["first"]["ids"].push_back(token);
  }

  Checkpoint checkpoint() const {
    Checkpoint made{.origin = "tiny", .config = std::make_shared<Json>(config)};
    const auto store = [&](const char* name, const Json& content) {
      made.files[name] = bytes_in_memory(name, dump_json(content));
    };
    store("tokenizer.json", json);
    store("tokenizer_config.json", settings);
    store("generation_config.json", generation);
    return made;
  }

  Json json;
  Json settings = Json::object();
  Json generation = Json::object();
  Json config = Json::object();
};

}  // namespace slipway
