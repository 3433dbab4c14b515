#include "store/source_folder.h"

#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/folder.h"
#include "store/hub_folder.h"
#include "store/lfs_objects.h"
#include "store/lfs_pointer.h"
#include "store/private_links.h"
#include "store/s3_folder.h"
#include "store/secrets.h"
#include "store/source_fence.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

class LocalFolder final : public SourceFolder {
 public:
  /// An empty path is the working folder. `top` is the folder that the user named, if this one was found within it.
  explicit LocalFolder(fs::path path, const std::optional<fs::path>& top = {})
      : path_{std::move(path)}, top_{top.value_or(path_)} {
    for (const std::string& entry : list_folder(path_)) add_entry(entry, is_folder(path_ / entry));
  }

  std::string address(const std::string& name) const override { return name.empty() ? local_path() : path_ / name; }
  std::string name() const override { return resolved(path_).filename(); }
  bool is_local() const override { return true; }
  fs::path local_path() const override { return path_.empty() ? "." : path_; }

  SharedFolder enter(const std::string& name) const override {
    return std::make_shared<LocalFolder>(path_ / name, top_);
  }

  /// As it is spelled, unless a link leads elsewhere: a link to a checkpoint still belongs to that one's run.
  SharedFolder parent() const override {
    const fs::path real = resolved(path_).parent_path();
    const fs::path spelled = (path_ / "..").lexically_normal();
    return std::make_shared<LocalFolder>(resolved(spelled) == real ? spelled : real);
  }

  bool has(const std::string& name) const override {
    std::error_code ignored;
    return fs::exists(path_ / name, ignored);
  }

  std::uint64_t size(const std::string& name) const override {
    std::error_code missing;
    const std::uint64_t bytes = fs::file_size(path_ / name, missing);
    if (missing) return 0;
    return bytes > max_lfs_pointer_bytes ? bytes : open(name)->size();
  }

  SharedBytes open(const std::string& name) const override {
    refuse_private_link(top_, path_ / name);
    return open_through_lfs(path_ / name);
  }

  /// An object that stands in for its pointer is checked as a download is.
  void fetch(std::span<const std::string> names) const override {
    const std::scoped_lock lock{mutex_};
    for (const std::string& each : names) {
      std::error_code missing;
      if (fs::file_size(path_ / each, missing) > max_lfs_pointer_bytes || missing || checked_.contains(each)) continue;
      check_lfs_object_behind(path_ / each);
      checked_.insert(each);
    }
  }

 private:
  fs::path path_;
  fs::path top_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> checked_;
};

}  // namespace

void SourceFolder::add_entry(const std::string& name, bool is_a_folder) {
  std::vector<std::string>& entries = is_a_folder ? folders_ : files_;
  if (!name.starts_with('.') && (entries.empty() || entries.back() != name)) entries.push_back(name);
}

SourcePlace find_source(const std::string& source) {
  SourceFence::check(source);
  if (is_s3_address(source)) return find_on_s3(parse_s3_address(source));
  const fs::path path = source;
  std::error_code failure;
  if (is_folder(path)) return {std::make_shared<LocalFolder>(path)};
  if (fs::exists(path, failure)) return {std::make_shared<LocalFolder>(path.parent_path()), path.filename()};
  if (failure) throw file_error(failure.value(), "open", source);
  if (const auto location = parse_hub_location(source)) {
    auto [folder, file] = find_on_hub(*location);
    return {std::move(folder), std::move(file)};
  }
  throw Error{Kind::not_found, "{}: no such file or folder, and not a Hub name like org/name", without_login(source)};
}

}  // namespace slipway
