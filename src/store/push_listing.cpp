#include "store/push_listing.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/strings.h"
#include "formats/zero/reader.h"
#include "store/model_files.h"
#include "store/private_links.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

bool is_numbered(std::string_view name, std::string_view prefix) {
  return take_prefix(name, prefix) && is_digits(name);
}

bool is_deepspeed_save(const fs::path& folder) {
  if (!is_folder(folder)) return false;
  const std::vector<std::string> names = list_folder(folder);
  return !usual_weights(names) && (is_numbered(folder.filename().native(), "global_step") || is_zero_folder(names));
}

bool is_training_leftover(const fs::path& path) {
  const std::string name = path.filename();
  if (is_folder(path)) return name == "wandb" || is_numbered(name, "optimizer_") || is_deepspeed_save(path);
  return is_training_state(name) || name == "trainer_state.json" || name == "latest" || name == "zero_to_fp32.py" ||
         name.starts_with("events.out.tfevents.");
}

bool is_utf8_name(const std::string& name) { return parse_json(dump_json(name), name) == name; }

class PushWalk {
 public:
  PushWalk(const fs::path& root, bool training_state)
      : root_{root}, source_{find_source(root).folder}, training_state_{training_state} {}

  void add_file(const std::string& path) {
    if (!is_contained_path(path) || !is_utf8_name(path)) {
      throw Error{Kind::bad_input, "{}: the name {:?} is not plain UTF-8 text; rename the file", root_, path};
    }
    found_.files.emplace_back(source_, path);
  }

  void add_folder(const std::string& prefix) {
    for (const std::string& name : list_folder(root_ / prefix)) {
      const std::string path = prefix + name;
      const bool folder = is_folder(root_ / path);
      if (is_left_out(root_ / path)) {
        found_.left_out.push_back(folder ? path + '/' : path);
      } else if (folder) {
        add_folder(path + '/');
      } else {
        add_file(path);
      }
    }
  }

  LocalFiles finish() && {
    const auto is_weights = [](const PushFile& file) { return is_weights_file(file.path()); };
    if (has_deepspeed_save_ && std::ranges::none_of(found_.files, is_weights)) {
      throw Error{Kind::bad_input,
                  "{}: its only weights are in DeepSpeed's training state; `slipway convert` it first, or give "
                  "--training-state to push it as it is",
                  root_};
    }
    if (found_.files.empty()) {
      throw Error{Kind::bad_input, "{}: has no files to push{}", root_,
                  found_.left_out.empty() ? "" : ", only hidden ones or training state"};
    }
    std::ranges::sort(found_.files, {}, &PushFile::path);
    return std::move(found_);
  }

 private:
  /// Hidden files are where tools keep their state and people their secrets. A link to a folder may lead in a circle.
  bool is_left_out(const fs::path& path) {
    const std::string name = path.filename();
    std::error_code unknown;
    if (name.starts_with('.') || name == "__pycache__" || is_other(status(path, unknown))) return true;
    if (is_folder(path) && is_symlink(path, unknown)) return true;
    if (training_state_ || !is_training_leftover(path)) return false;
    has_deepspeed_save_ |= is_deepspeed_save(path);
    return true;
  }

  fs::path root_;
  SharedFolder source_;
  bool training_state_;
  bool has_deepspeed_save_ = false;
  LocalFiles found_;
};

LocalFiles list_one_file(const fs::path& file) {
  const std::string name = file.filename();
  if (!is_weights_file(name) || name.ends_with(".json") || has_shard_name(name) || name.ends_with(".onnx")) {
    throw Error{Kind::bad_input, "{}: is neither a folder nor a whole model in one file; give its folder", file};
  }
  PushWalk walk{file.has_parent_path() ? file.parent_path() : ".", true};
  walk.add_file(name);
  if (entry_exists(file.native() + ".slipway.json")) walk.add_file(name + ".slipway.json");
  return std::move(walk).finish();
}

}  // namespace

LocalFiles list_for_push(const fs::path& folder, const PushOptions& options) {
  if (!entry_exists(folder)) throw Error{Kind::not_found, "{}: there is no such folder", folder};
  if (!is_folder(folder)) return list_one_file(folder);
  refuse_private_folder(folder);
  PushWalk walk{folder, options.training_state};
  for (const std::string& path : options.only) walk.add_file(path);
  if (options.only.empty()) walk.add_folder("");
  return std::move(walk).finish();
}

}  // namespace slipway
