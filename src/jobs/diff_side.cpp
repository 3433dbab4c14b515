#include "jobs/diff_side.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "convert/source.h"
#include "convert/source_side_files.h"
#include "formats/peft/adapter.h"
#include "store/model_files.h"

namespace slipway {

DiffSide::DiffSide(SourcePlace place, bool master_weights)
    : place_{std::move(place)}, weights_{find_weights(place_, master_weights)} {
  const SharedFolder& folder = place_.folder;
  if (place_.file.empty()) {
    files_ = list_files(folder);
  } else if (!is_gguf()) {
    std::vector<std::string> names = side_file_names(*folder);
    if (is_adapter() && folder->has(config_name())) names.push_back(config_name());
    for (const std::string& name : folder->available(names)) files_.emplace(name, list_file(folder, name));
  }
  const std::string prefix = weights_.folder == folder ? "" : weights_.folder->name() + '/';
  for (const std::string& name : weights_names()) {
    weights_paths_.push_back(prefix + name);
    files_.emplace(prefix + name, list_file(weights_.folder, name));
  }
}

std::vector<std::string> DiffSide::weights_names() const {
  if (!weights_.file.ends_with(".json") || !list_file(weights_.folder, weights_.file).is_pointer()) {
    require_files(weights_);
    return weights_.files();
  }
  // An index that is itself a pointer could name any of the shards.
  std::vector<std::string> names{weights_.file};
  std::ranges::copy_if(weights_.folder->files(), std::back_inserter(names), has_shard_name);
  return names;
}

void DiffSide::match_name_with(const DiffSide& other) {
  if (place_.file != weights_paths_.front() || other.place_.file != other.weights_paths_.front()) return;
  ListedFile file = std::move(files_.extract(place_.file).mapped());
  files_[other.place_.file] = std::move(file);
  weights_paths_.front() = other.place_.file;
}

bool DiffSide::is_pointer(std::string_view path) const {
  const auto found = files_.find(path);
  return found != files_.end() && found->second.is_pointer();
}

std::vector<std::string> DiffSide::pointers() const {
  std::vector<std::string> paths = weights_paths_;
  std::erase_if(paths, [&](const std::string& path) { return !is_pointer(path); });
  return paths;
}

std::string DiffSide::config_name() const { return std::string{is_adapter() ? adapter_config_name : "config.json"}; }

std::shared_ptr<const Json> DiffSide::read_config_file() const {
  if (!is_adapter()) {
    Checkpoint holder;
    add_side_files(holder, weights_.folder, SideFileChoice::config);
    return holder.config;
  }
  const std::string name = config_name();
  if (!files_.contains(name)) return nullptr;
  // Its values are shown, so it is opened through its folder, which refuses a link to a private file.
  place_.folder->fetch({&name, 1});
  const SharedBytes file = place_.folder->open(name);
  auto config = std::make_shared<const Json>(parse_python_json(read_all(*file), file->name()));
  if (!config->is_object()) throw Error{Kind::bad_input, "{}: must hold a JSON object", file->name()};
  return config;
}

Checkpoint DiffSide::open_stored() const {
  weights_.folder->fetch(weights_.files());
  Checkpoint checkpoint = read_weights(weights_);
  if (!is_gguf() && !has_config_pointer()) checkpoint.config = read_config_file();
  return checkpoint;
}

Checkpoint DiffSide::open_whole() const { return is_adapter() ? open_source(place_.address(), {}) : open_stored(); }

}  // namespace slipway
