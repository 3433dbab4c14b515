#include "convert/source_side_files.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "convert/run.h"
#include "formats/signature.h"
#include "formats/tokenizer_files.h"
#include "formats/zero/reader.h"
#include "store/model_files.h"

namespace slipway {
namespace {

bool is_vocabulary(std::string_view name) {
  return name == "tokenizer.json" || name == "tekken.json" || name.starts_with("vocab.") || name.ends_with(".model") ||
         name.ends_with(".tiktoken");
}

bool belongs_to_tokenizer(std::string_view name) {
  return is_vocabulary(name) || is_tokenizer_file(name) || is_template_file(name);
}

/// The folder that may hold what this one lacks, or null.
SharedFolder enclosing(const SourceFolder& folder) {
  return is_zero_folder(folder.files()) || step_of(folder.name()) ? folder.parent() : nullptr;
}

void add_missing_files(Checkpoint& checkpoint, const SourceFolder& folder, SideFileChoice choice) {
  const bool has_config = checkpoint.files.contains("config.json");
  const bool has_tokenizer = std::ranges::any_of(checkpoint.files, is_vocabulary, &SideFiles::value_type::first);
  std::vector<std::string> names = side_file_names(folder);
  std::erase_if(names, [&](const std::string& name) {
    if (checkpoint.files.contains(name) || (choice == SideFileChoice::config && name != "config.json")) return true;
    return name.ends_with(".py") ? has_config : has_tokenizer && belongs_to_tokenizer(name);
  });
  names = folder.available(names);
  folder.fetch(names);
  for (const std::string& name : names) {
    const SharedBytes file = folder.open(name);
    require_content(*file);
    checkpoint.files.emplace(name, file);
    checkpoint.inputs.push_back(folder.local_path() / name);
  }
}

}  // namespace

void add_side_files(Checkpoint& checkpoint, const SharedFolder& folder, SideFileChoice choice) {
  for (SharedFolder next = folder; next; next = enclosing(*next)) add_missing_files(checkpoint, *next, choice);
  const auto found = checkpoint.files.find("config.json");
  if (found == checkpoint.files.end()) return;
  const ByteSource& file = *found->second;
  checkpoint.config = std::make_shared<Json>(parse_python_json(read_all(file), file.name()));
  if (!checkpoint.config->is_object()) throw Error{Kind::bad_input, "{}: must hold a JSON object", file.name()};
}

}  // namespace slipway
