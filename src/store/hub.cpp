#include "store/hub.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/byte_source.h"
#include "base/progress.h"
#include "store/hub_snapshot.h"
#include "store/model_files.h"

namespace slipway {
namespace {

bool is_gguf(std::string_view name) { return name.ends_with(".gguf"); }

/// Whether the config and the tokenizer can be had only from inside a GGUF file.
bool is_only_gguf(std::span<const std::string> names) {
  const auto has_them = [](const std::string& name) {
    return name == "tokenizer.json" || name.ends_with(".safetensors");
  };
  return std::ranges::any_of(names, is_gguf) && std::ranges::none_of(names, has_them);
}

bool matches_any(const std::string& name, std::span<const std::string> patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return ::fnmatch((pattern.ends_with('/') ? pattern + '*' : pattern).c_str(), name.c_str(), 0) == 0;
  });
}

/// The folder of a repository that a location points at or into. Names are relative to it.
class HubFolder {
 public:
  explicit HubFolder(const HubLocation& location)
      : snapshot_{HubSettings::from_environment(), location}, origin_{location.text()} {
    const std::string& inner = location.subfolder;
    if (!inner.empty() && snapshot_.has(inner)) named_file_ = std::filesystem::path{inner}.filename();
    if (!inner.empty())
      prefix_ = named_file_.empty() ? inner + '/' : inner.substr(0, inner.size() - named_file_.size());
    names_ = snapshot_.names_under(prefix_);
    if (names_.empty() && !inner.empty()) throw Error{Kind::not_found, "the repository has no '{}'", inner};
  }

  const std::vector<std::string>& names() const { return names_; }
  const std::string& named_file() const { return named_file_; }

  std::filesystem::path path() const {
    return prefix_.empty() ? snapshot_.folder() : (snapshot_.folder() / prefix_).parent_path();
  }

  std::vector<std::string> side_files() {
    std::vector<std::string> found;
    for (const std::string& name : names_) {
      if (!is_side_file(name)) continue;
      if (snapshot_.is_available(prefix_ + name)) {
        found.push_back(name);
      } else {
        log_info("  going without {}, which {}", name,
                 snapshot_.offline() ? "is not in the cache" : "the server lacks");
      }
    }
    return found;
  }

  /// The file that leads to the weights.
  std::string weights() const {
    if (!named_file_.empty()) return named_file_;
    if (snapshot_.offline() && std::ranges::all_of(names_, is_side_file)) throw snapshot_.offline()->within("weights");
    return choose_weights(names_, origin_);
  }

  /// Fetches an index at once, to learn its shards.
  std::vector<std::string> model_files() {
    std::vector<std::string> found = side_files();
    const std::string first = weights();
    if (!std::ranges::contains(found, first)) found.push_back(first);
    if (first.ends_with(".index.json")) {
      snapshot_.fetch(std::vector{prefix_ + first});
      std::ranges::copy(shards_of(read_all(*open_file(path() / first)), first), std::back_inserter(found));
    }
    return found;
  }

  void fetch(std::vector<std::string> names) {
    for (std::string& name : names) name.insert(0, prefix_);
    snapshot_.fetch(names);
    snapshot_.remember();
  }

 private:
  HubSnapshot snapshot_;
  std::string origin_;
  std::string prefix_;
  std::string named_file_;
  std::vector<std::string> names_;
};

/// Gives `action` the location's folder, and puts the location in its errors.
template <typename Action>
auto with_folder(const HubLocation& location, const Action& action) {
  bool found = false;
  try {
    HubFolder folder{location};
    found = true;
    return action(folder);
  } catch (const Error& error) {
    if (error.kind() == Kind::interrupted || std::string_view{error.what()}.starts_with(location.text())) throw;
    if (found || !location.tried_as_path) throw error.within(location.text());
    throw error.within(
        fmt::format("{} is not a local file or folder, so it was tried as a Hub name", location.repository));
  }
}

}  // namespace

std::filesystem::path fetch_from_hub(const HubLocation& location, Fetch what) {
  return with_folder(location, [&](HubFolder& folder) {
    if (what == Fetch::side_files && folder.named_file().empty() && !is_only_gguf(folder.names())) {
      folder.fetch(folder.side_files());
      return folder.path();
    }
    folder.fetch(folder.model_files());
    const std::string weights = folder.weights();
    return is_gguf(weights) || !folder.named_file().empty() ? folder.path() / weights : folder.path();
  });
}

PulledFiles pull_from_hub(const HubLocation& location, const FileFilter& filter) {
  return with_folder(location, [&](HubFolder& folder) {
    std::vector<std::string> names = filter.include.empty() ? folder.model_files() : folder.names();
    std::erase_if(names, [&](const std::string& name) {
      return matches_any(name, filter.exclude) || !(filter.include.empty() || matches_any(name, filter.include));
    });
    if (names.empty()) {
      throw Error{Kind::not_found, "--include and --exclude leave none of its files ({})", format_list(folder.names())};
    }
    std::ranges::sort(names);
    folder.fetch(names);
    return PulledFiles{folder.path(), names};
  });
}

}  // namespace slipway
