#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/field.h"
#include "base/format.h"
#include "text/tokenizer/definition.h"

// The files are written as text: a tree of a large vocabulary would take many times the time and memory.
namespace slipway::tokenizer {
namespace {

using Items = std::vector<std::string>;

std::string sequence(std::string_view list, const Items& steps) {
  if (steps.empty()) return "null";
  return fmt::format(R"({{"type":"Sequence","{}":[{}]}})", list, fmt::join(steps, ","));
}

std::string json_of(const Pattern& pattern) {
  return fmt::format(R"({{"{}":{}}})", pattern.is_regex ? "Regex" : "String", json_quoted(pattern.text));
}

std::string json_of(NormalForm form) {
  return fmt::format(R"({{"type":"NF{}{}"}})", form.compatibility ? "K" : "", form.composed ? "C" : "D");
}

std::string json_of(const Prepend& step) {
  return fmt::format(R"({{"type":"Prepend","prepend":{}}})", json_quoted(step.text));
}

std::string json_of(const Replace& step) {
  return fmt::format(R"({{"type":"Replace","pattern":{},"content":{}}})", json_of(step.pattern),
                     json_quoted(step.content));
}

std::string json_of(BertNormalizer step) {
  return fmt::format(
      R"({{"type":"BertNormalizer","clean_text":{},"handle_chinese_chars":{},"strip_accents":{},"lowercase":{}}})",
      step.clean_text, step.handle_chinese_chars, step.strip_accents, step.lowercase);
}

std::string json_of(BertPreTokenizer /*step*/) { return R"({"type":"BertPreTokenizer"})"; }

std::string json_of(const Split& step) {
  return fmt::format(R"({{"type":"Split","pattern":{},"behavior":"{}","invert":{}}})", json_of(step.pattern),
                     Split::behavior_names[std::to_underlying(step.behavior)], step.invert);
}

std::string json_of(ByteLevel step) {
  return fmt::format(R"({{"type":"ByteLevel","add_prefix_space":{},"trim_offsets":true,"use_regex":{}}})",
                     step.add_prefix_space, step.use_regex);
}

std::string json_of(Digits step) {
  return fmt::format(R"({{"type":"Digits","individual_digits":{}}})", step.individual);
}

std::string json_of(const Metaspace& step) {
  return fmt::format(R"({{"type":"Metaspace","replacement":{},"prepend_scheme":"{}","split":{}}})",
                     json_quoted(step.replacement), Metaspace::scheme_names[std::to_underlying(step.prepend)],
                     step.split);
}

template <typename Step>
std::string steps_json(std::string_view list, const std::vector<Step>& steps) {
  Items items;
  for (const Step& step : steps) items.push_back(std::visit([](const auto& one) { return json_of(one); }, step));
  return sequence(list, items);
}

std::string decoder_json(const Pipeline& pipeline) {
  if (pipeline.word_piece) {
    return fmt::format(R"({{"type":"WordPiece","prefix":{},"cleanup":true}})",
                       json_quoted(pipeline.word_piece->prefix));
  }
  const Decoder& decoder = pipeline.decoder;
  if (decoder.byte_level) return json_of(ByteLevel{});
  Items steps;
  if (!decoder.space.empty()) steps.push_back(json_of(Replace{{decoder.space}, " "}));
  if (decoder.byte_fallback) steps.emplace_back(R"({"type":"ByteFallback"})");
  steps.emplace_back(R"({"type":"Fuse"})");
  if (decoder.strip_leading_space) steps.emplace_back(R"({"type":"Strip","content":" ","start":1,"stop":0})");
  return sequence("decoders", steps);
}

std::string processor_json(const Definition& definition) {
  const auto group = [&](std::string_view name, const std::vector<Token>& ids) {
    Items spellings;
    for (const Token id : ids) spellings.push_back(json_quoted(definition.tokens[id]));
    return fmt::format(R"("{0}":{{"id":"{0}","ids":[{1}],"tokens":[{2}]}})", name, fmt::join(ids, ","),
                       fmt::join(spellings, ","));
  };
  const auto around = [](char text) {
    return fmt::format(R"({{"SpecialToken":{{"id":"before","type_id":0}}}},{{"Sequence":{{"id":"{}","type_id":0}}}},)"
                       R"({{"SpecialToken":{{"id":"after","type_id":0}}}})",
                       text);
  };
  return fmt::format(R"({{"type":"TemplateProcessing","single":[{0}],"pair":[{0},{1}],"special_tokens":{{{2},{3}}}}})",
                     around('A'), around('B'), group("before", definition.before_prompt),
                     group("after", definition.after_prompt));
}

StringList quoted_spellings(const TokenTable& tokens) {
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  StringList quoted;
  for (const std::string_view spelling : tokens.spellings().items()) {
    if (std::ranges::any_of(spelling, needs_escape)) {
      quoted.push_back(json_quoted(spelling));
      continue;
    }
    quoted.push_back("\"");
    quoted.extend_last(spelling);
    quoted.extend_last("\"");
  }
  return quoted;
}

/// Added tokens go in the vocabulary too, which is the only way to fix their ids.
void append_model(std::string& json, const Definition& definition) {
  const StringList quoted = quoted_spellings(definition.tokens);
  const std::string_view unknown = definition.substitute ? quoted[*definition.substitute] : "null";
  const auto& word_piece = definition.pipeline.word_piece;
  if (word_piece) {
    json += fmt::format(R"({{"type":"WordPiece","unk_token":{},"continuing_subword_prefix":{},)"
                        R"("max_input_chars_per_word":{},"vocab":{{)",
                        unknown, json_quoted(word_piece->prefix), word_piece->max_word_characters);
  } else {
    json += fmt::format(
        R"({{"type":"BPE","unk_token":{},"fuse_unk":{},"byte_fallback":{},"ignore_merges":{},"vocab":{{)", unknown,
        definition.fuse_substitutes, definition.pipeline.byte_fallback, definition.pipeline.ignore_merges);
  }
  for (std::size_t id = 0; id < quoted.size(); ++id) {
    if (definition.tokens[id].empty()) continue;
    json.append(json.ends_with('{') ? "" : ",").append(quoted[id]).append(":").append(std::to_string(id));
  }
  if (word_piece) {
    json += "}}";
    return;
  }
  json += R"(},"merges":[)";
  for (const Merge& merge : definition.merges) {
    json.append(json.ends_with('[') ? "[" : ",[").append(quoted[merge.left]).append(",").append(quoted[merge.right]);
    json += ']';
  }
  json += "]}";
}

/// The members of its object, apart from the id.
std::string added_token_members(const Definition& definition, const AddedToken& token) {
  return fmt::format(R"("content":{},"single_word":{},"lstrip":{},"rstrip":{},"normalized":{},"special":{})",
                     json_quoted(definition.tokens[token.id]), token.single_word, token.lstrip, token.rstrip,
                     token.normalized, token.special);
}

std::string tokenizer_json(const Definition& definition) {
  Items added;
  for (const AddedToken& token : definition.added) {
    added.push_back(fmt::format(R"({{"id":{},{}}})", token.id, added_token_members(definition, token)));
  }
  const Pipeline& pipeline = definition.pipeline;
  std::string json = fmt::format(R"({{"version":"1.0","added_tokens":[{}],"normalizer":{},"pre_tokenizer":{},)"
                                 R"("post_processor":{},"decoder":{},"model":)",
                                 fmt::join(added, ","), steps_json("normalizers", pipeline.normalizers),
                                 steps_json("pretokenizers", pipeline.pre_tokenizers), processor_json(definition),
                                 decoder_json(pipeline));
  append_model(json, definition);
  json += '}';
  return json;
}

std::string settings_json(const Definition& definition) {
  Items added;
  for (const AddedToken& token : definition.added) {
    added.push_back(fmt::format(R"("{}":{{{}}})", token.id, added_token_members(definition, token)));
  }
  Items members{R"("tokenizer_class":"PreTrainedTokenizerFast")",
                fmt::format(R"("added_tokens_decoder":{{{}}})", fmt::join(added, ","))};
  for (const auto& [role, id] : {std::pair{"bos", definition.bos},
                                 {"eos", definition.eos},
                                 {"unk", definition.unknown},
                                 {"pad", definition.padding}}) {
    // Naming an ordinary token would make it an added one, and leaving a role out would let a class add its default.
    const bool is_named = id && std::ranges::contains(definition.added, *id, &AddedToken::id);
    members.push_back(fmt::format(R"("{}_token":{})", role, is_named ? json_quoted(definition.tokens[*id]) : "null"));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string generation_json(const Definition& definition) {
  if (definition.end_tokens.empty()) return "{}";
  return fmt::format(R"({{"eos_token_id":[{}]}})", fmt::join(definition.end_tokens, ","));
}

}  // namespace

std::string describe(const Pipeline& pipeline) {
  return fmt::format("normalizer {}, pre_tokenizer {}, byte_fallback {}, ignore_merges {}, decoder {}",
                     steps_json("normalizers", pipeline.normalizers),
                     steps_json("pretokenizers", pipeline.pre_tokenizers), pipeline.byte_fallback,
                     pipeline.ignore_merges, decoder_json(pipeline));
}

SideFiles write_definition(const Definition& definition) {
  SideFiles files;
  const auto add = [&](const char* name, std::string text) { files[name] = bytes_in_memory(name, std::move(text)); };
  add("tokenizer.json", tokenizer_json(definition));
  add("tokenizer_config.json", settings_json(definition));
  add("generation_config.json", generation_json(definition));
  return files;
}

}  // namespace slipway::tokenizer
