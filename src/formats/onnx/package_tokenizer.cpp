#include "formats/onnx/package_tokenizer.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "tensor/side_document.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"
#include "text/tokenizer/definition.h"

namespace slipway {
namespace {

constexpr const char* tokenizer_settings_name = "tokenizer_config.json";

std::optional<tokenizer::Definition> supported_definition(const Checkpoint& checkpoint) {
  try {
    return tokenizer::read_definition(checkpoint);
  } catch (const Error& error) {
    if (error.kind() != Kind::bad_input) throw;
    return std::nullopt;
  }
}

void update_tokenizer_settings(SideFiles& files, const Json& patch) {
  Json settings = side_document(files, tokenizer_settings_name).json();
  settings.merge_patch(patch);
  files[tokenizer_settings_name] = bytes_in_memory(tokenizer_settings_name, dump_json(settings, 2) + '\n');
}

/// Without a class, onnxruntime-genai takes a tokenizer for XLM-RoBERTa's. The generic class follows tokenizer.json to
/// the letter, so that file is rewritten if it differs from what the model type's own class builds.
void name_generic_class(Checkpoint& package, const tokenizer::Definition& definition) {
  const SideFiles generic = tokenizer::write_definition(definition);
  update_tokenizer_settings(package.files, side_document(generic, tokenizer_settings_name).json());
  const auto behaviour = [](const tokenizer::Definition& of) {
    return std::tie(of.pipeline, of.tokens, of.added, of.substitute, of.before_prompt, of.after_prompt);
  };
  const auto renamed = supported_definition(package);
  if (!renamed || behaviour(*renamed) != behaviour(definition)) {
    package.files["tokenizer.json"] = generic.at("tokenizer.json");
  }
}

/// For onnxruntime-genai a template in the settings hides the file, and must be a string. For transformers it is the
/// file that hides the settings.
void add_template_files(SideFiles& files) {
  const auto source = chat_template_source(files);
  if (!source) return;
  const Field in_settings = side_document(files, tokenizer_settings_name)["chat_template"];
  const auto add = [&](const std::string& name, const std::string& text) {
    files.emplace(name, bytes_in_memory(name, text));
  };
  if (!files.contains("chat_template.jinja") && !in_settings.is_text()) {
    const auto add_named = [&](std::string_view name, const Field& text) {
      const bool is_file_name = !name.empty() && !name.contains('/') && !name.contains('\0');
      if (!is_file_name) text.fail("has a name that a file cannot have");
      if (name != "default") add(fmt::format("additional_chat_templates/{}.jinja", name), text.text());
    };
    if (in_settings.is_list()) {
      for (const Field& entry : in_settings.items()) add_named(entry["name"].text(), entry["template"]);
    } else {
      for (const Field& entry : in_settings.members()) add_named(entry.key(), entry);
    }
  }
  add("chat_template.jinja", *source);
  if (in_settings.is_given() && !(in_settings.is_text() && in_settings.text() == *source)) {
    update_tokenizer_settings(files, {{"chat_template", nullptr}});
  }
}

}  // namespace

PackagedTokenizer package_tokenizer(const Checkpoint& source) {
  Checkpoint package{.origin = source.origin, .config = source.config, .files = source.files};
  add_template_files(package.files);
  const auto definition = supported_definition(package);
  if (!definition) return {std::move(package.files)};
  package.files = portable_tokenizer_files(package);
  const Field settings = side_document(package.files, tokenizer_settings_name);
  const std::optional<Token> bos = definition->bos;
  if (!settings["tokenizer_class"]) {
    name_generic_class(package, *definition);
  } else if (!settings["bos_token"] && bos && std::ranges::contains(definition->before_prompt, *bos)) {
    // It comes from the class or from special_tokens_map.json, and onnxruntime-genai would not add it.
    update_tokenizer_settings(package.files, {{"bos_token", std::string{definition->tokens[*bos]}}});
  }
  return {std::move(package.files), bos, definition->padding, definition->end_tokens};
}

}  // namespace slipway
