#include "model/config_edit.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/json_text.h"

namespace slipway {
namespace {

/// transformers 5 reads the first, and earlier versions the second.
constexpr std::string_view dtype_keys[] = {"dtype", "torch_dtype"};

std::string config_text(const Checkpoint& checkpoint) {
  const auto file = checkpoint.files.find("config.json");
  return file == checkpoint.files.end() ? dump_json(*checkpoint.config, 2) + '\n' : read_all(*file->second);
}

void replace_config(Checkpoint& checkpoint, std::string text) {
  SharedBytes& file = checkpoint.files["config.json"];
  const std::string name = file ? file->name() : "config.json";
  checkpoint.config = std::make_shared<Json>(parse_python_json(text, name));
  file = bytes_in_memory(name, std::move(text));
}

/// A part's null stays: it means "as the whole".
std::string with_dtype(std::string_view object, std::string_view quoted_name, bool is_part = false) {
  std::string text;
  std::string_view rest = object;
  for (const JsonMember& member : json_members(object)) {
    const std::string key = member.key();
    const bool names_dtype = std::ranges::contains(dtype_keys, key) && (!is_part || member.value.starts_with('"'));
    if (!names_dtype && !(key.ends_with("_config") && member.value.starts_with('{'))) continue;
    text.append(rest.begin(), member.value.begin());
    text += names_dtype ? std::string{quoted_name} : with_dtype(member.value, quoted_name, true);
    rest = {member.value.end(), object.end()};
  }
  return text.append(rest);
}

void set_member(Checkpoint& checkpoint, std::string_view key, std::string_view value) {
  if (!checkpoint.config) return;
  constexpr std::string_view part = "text_config";
  const bool in_part = checkpoint.config->contains(part) && checkpoint.config->at(part).contains(key);
  std::string text = config_text(checkpoint);
  if (in_part) {
    const std::vector<JsonMember> members = json_members(text);
    const std::string_view object = std::ranges::find(members, part, &JsonMember::key)->value;
    text = with_json_member(text, part, with_json_member(object, key, value));
  }
  replace_config(checkpoint, with_json_member(text, key, value));
}

}  // namespace

std::string_view torch_name(DType dtype) {
  static const std::map<DType, std::string_view> names{
      {DType::f64, "float64"}, {DType::f32, "float32"}, {DType::f16, "float16"}, {DType::bf16, "bfloat16"}};
  return names.at(dtype);
}

void set_config_flag(Checkpoint& checkpoint, std::string_view key, bool value) {
  set_member(checkpoint, key, value ? "true" : "false");
}

void set_config_size(Checkpoint& checkpoint, std::string_view key, std::size_t value) {
  set_member(checkpoint, key, std::to_string(value));
}

void set_config_object(Checkpoint& checkpoint, std::string_view key, const Json& value) {
  if (!checkpoint.config) return;
  std::string indented;
  for (const char letter : dump_json(value, 2)) indented += letter == '\n' ? "\n  " : std::string{letter};
  replace_config(checkpoint, with_json_member(config_text(checkpoint), key, indented));
}

void remove_config_key(Checkpoint& checkpoint, std::string_view key) {
  if (!checkpoint.config || !checkpoint.config->contains(key)) return;
  replace_config(checkpoint, without_json_member(config_text(checkpoint), key));
}

void set_config_dtype(Checkpoint& checkpoint, DType dtype) {
  if (!checkpoint.config) return;
  const std::string name = dump_json(torch_name(dtype));
  std::string text = with_dtype(config_text(checkpoint), name);
  if (std::ranges::none_of(dtype_keys, [&](std::string_view key) { return checkpoint.config->contains(key); })) {
    text = with_json_member(text, dtype_keys[0], name);
  }
  replace_config(checkpoint, std::move(text));
}

bool config_names_other_dtype(const Checkpoint& checkpoint, DType dtype) {
  return checkpoint.config && std::ranges::any_of(dtype_keys, [&](std::string_view key) {
           const auto named = checkpoint.config->find(key);
           return named != checkpoint.config->end() && named->is_string() && *named != torch_name(dtype);
         });
}

}  // namespace slipway
