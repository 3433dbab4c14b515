#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "text/jinja/evaluator.h"
#include "text/jinja/parser.h"

namespace slipway {
namespace {

using jinja::Text;
using jinja::Value;

/// Templates spell special tokens with these, as in '<|' + role + '|>'. Any other role is a user's text.
constexpr std::string_view standard_roles[] = {"system",   "developer", "user",  "assistant",  "tool",
                                               "function", "ipython",   "model", "observation"};

/// Each becomes a variable, and variables are searched in turn.
constexpr std::size_t max_named_tokens = 10'000;

struct JsonFile {
  std::string origin;
  Json content = Json::object();
};

struct Source {
  std::string origin;
  std::string text;
};

using Sources = std::map<std::string, Source, std::less<>>;

JsonFile read_object(const SideFiles& files, std::string_view name) {
  const auto file = files.find(name);
  if (file == files.end()) return {};
  JsonFile read{file->second->name(), parse_python_json(read_all(*file->second), file->second->name())};
  if (!read.content.is_object()) throw Error{Kind::bad_input, "{}: expected a JSON object", read.origin};
  return read;
}

Sources sources_in_files(const SideFiles& files) {
  Sources sources;
  for (const auto& [name, bytes] : files) {
    const std::filesystem::path path{name};
    const bool is_named = path.parent_path() == "additional_chat_templates" && path.extension() == ".jinja";
    if (is_named || name == "chat_template.jinja") {
      sources[is_named ? path.stem().string() : "default"] = {bytes->name(), read_all(*bytes)};
    }
  }
  return sources;
}

Sources sources_in_config(const JsonFile& config) {
  const Json field = config.content.value("chat_template", Json{});
  Sources sources;
  const auto add = [&](const Json& name, const Json& text) {
    if (!name.is_string() || !text.is_string()) {
      throw Error{Kind::bad_input,
                  "{}: 'chat_template' must be a string, or a list of objects with 'name' and 'template'",
                  config.origin};
    }
    sources[name.get<std::string>()] = {config.origin + ": chat_template", text.get<std::string>()};
  };
  if (field.is_array()) {
    for (const Json& entry : field) {
      add(entry.contains("name") ? entry["name"] : Json{}, entry.contains("template") ? entry["template"] : Json{});
    }
  } else if (field.is_object()) {
    for (const auto& [name, text] : field.items()) add(name, text);
  } else if (!field.is_null()) {
    add("default", field);
  }
  return sources;
}

/// By name. As in transformers, any template file hides all of those in the config.
Sources template_sources(const SideFiles& files, const JsonFile& config) {
  Sources sources = sources_in_files(files);
  return sources.empty() ? sources_in_config(config) : sources;
}

void add_special_tokens(jinja::Dict& variables, const Json& fields) {
  for (const auto& [name, field] : fields.items()) {
    const Json& spelling = field.contains("content") ? field["content"] : field;
    if (!name.ends_with("_token") || !spelling.is_string()) continue;
    jinja::set_member(variables, Text{name}, Text{spelling.get_ref<const std::string&>()});
    if (variables.size() > max_named_tokens) {
      throw Error{Kind::bad_input, "the tokenizer's settings name over {} special tokens",
                  format_count(max_named_tokens)};
    }
  }
}

/// bos_token, eos_token and the like. The map file only counts for a config from before added_tokens_decoder.
jinja::Dict special_tokens(const SideFiles& files, const Json& config) {
  jinja::Dict variables;
  const auto add = [&](const Json& fields) {
    add_special_tokens(variables, fields);
    const auto extra = fields.find("extra_special_tokens");
    if (extra != fields.end() && extra->is_object()) add_special_tokens(variables, *extra);
  };
  add(config);
  if (!config.contains("added_tokens_decoder")) add(read_object(files, "special_tokens_map.json").content);
  return variables;
}

Value literal_value(const Json& json) {
  if (json.is_string()) return Text{json.get_ref<const std::string&>(), true};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX)) {
    return Value{json.get<double>()};
  }
  if (json.is_number()) return json.get<std::int64_t>();
  if (json.is_array()) {
    jinja::List items;
    for (const Json& item : json) items.push_back(literal_value(item));
    return items;
  }
  if (!json.is_object()) return nullptr;
  jinja::Dict members;
  for (const auto& [key, member] : json.get_ref<const Json::object_t&>()) {
    members.emplace_back(Text{key, true}, literal_value(member));
  }
  return members;
}

Value conversation(const Json& messages) {
  if (!messages.is_array() || !std::ranges::all_of(messages, &Json::is_object)) {
    throw Error{Kind::bad_input, "'messages' must be an array of objects"};
  }
  jinja::List turns;
  for (const Json& message : messages) {
    jinja::Dict members = literal_value(message).members();
    for (auto& [key, value] : members) {
      if (key.bytes() == "role" && value.is_text() && std::ranges::contains(standard_roles, value.bytes())) {
        value = Text{value.bytes()};
      }
    }
    turns.emplace_back(std::move(members));
  }
  return turns;
}

void add_variables(jinja::Dict& all, const Json& variables) {
  if (!variables.is_object()) throw Error{Kind::bad_input, "the chat template's variables must be an object"};
  for (const auto& [name, value] : variables.items()) {
    if (name == "messages" || name == "add_generation_prompt") {
      throw Error{Kind::bad_input, "'{}' cannot be set as a variable of the chat template", name};
    }
    jinja::set_member(all, Text{name}, literal_value(value));
  }
}

std::optional<jinja::Block> compile(const Sources& sources, std::string_view name) {
  const auto source = sources.find(name);
  if (source == sources.end()) return std::nullopt;
  try {
    return jinja::parse(source->second.text);
  } catch (const Error& error) {
    throw error.within(source->second.origin);
  }
}

}  // namespace

struct ChatTemplate::State {
  jinja::Block plain;
  std::optional<jinja::Block> with_tools;
  jinja::Dict special_tokens;
};

std::optional<std::string> chat_template_source(const SideFiles& files) {
  Sources sources = template_sources(files, read_object(files, "tokenizer_config.json"));
  if (!sources.contains("default")) return std::nullopt;
  return std::move(sources["default"].text);
}

std::optional<ChatTemplate> ChatTemplate::load(const SideFiles& files) {
  const JsonFile config = read_object(files, "tokenizer_config.json");
  const Sources sources = template_sources(files, config);
  if (sources.empty()) return std::nullopt;
  std::optional<jinja::Block> plain = compile(sources, "default");
  if (!plain) {
    throw Error{Kind::bad_input, "{}: no chat template is named 'default'; save the one to use as chat_template.jinja",
                sources.begin()->second.origin};
  }
  ChatTemplate loaded;
  loaded.state_ = std::make_shared<const State>(std::move(*plain), compile(sources, "tool_use"),
                                                special_tokens(files, config.content));
  return loaded;
}

MarkedText ChatTemplate::render(const Json& messages, bool add_generation_prompt, const Json* variables) const {
  const jinja::Budget budget;
  jinja::Dict all = {{"messages", conversation(messages)},
                     {"add_generation_prompt", add_generation_prompt},
                     {"tools", nullptr},
                     {"documents", nullptr}};
  all.insert(all.end(), state_->special_tokens.begin(), state_->special_tokens.end());
  if (variables != nullptr && !variables->is_null()) add_variables(all, *variables);

  const bool has_tools = !jinja::find_member(all, "tools")->is(jinja::Type::none);
  const jinja::Block& program = has_tools && state_->with_tools ? *state_->with_tools : state_->plain;
  try {
    return jinja::render(program, all).pieces();
  } catch (const Error& error) {
    // A server sends this message to its clients, who have no use for a path on the server's disk.
    throw error.within("chat template");
  }
}

}  // namespace slipway
