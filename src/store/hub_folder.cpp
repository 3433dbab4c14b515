#include "store/hub_folder.h"

#include <utility>

#include "base/error_context.h"
#include "base/progress.h"
#include "store/hub_snapshot.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

HubLocation with_subfolder(HubLocation location, std::string subfolder) {
  location.subfolder = std::move(subfolder);
  return location;
}

}  // namespace

HubFolder::HubFolder(std::shared_ptr<HubSnapshot> snapshot, HubLocation location)
    : snapshot_{std::move(snapshot)}, location_{std::move(location)}, all_files_{snapshot_->names_under(path_of(""))} {
  for (const std::string& path : all_files_) add_entry(path.substr(0, path.find('/')), path.contains('/'));
}

std::string HubFolder::path_of(const std::string& name) const {
  return location_.subfolder.empty() ? name : location_.subfolder + '/' + name;
}

std::string HubFolder::address(const std::string& name) const {
  return (name.empty() ? location_ : with_subfolder(location_, path_of(name))).text();
}

std::string HubFolder::name() const { return fs::path{location_.subfolder}.filename(); }

fs::path HubFolder::local_path() const {
  return location_.subfolder.empty() ? snapshot_->folder() : snapshot_->folder() / location_.subfolder;
}

SharedFolder HubFolder::enter(const std::string& name) const {
  return std::make_shared<HubFolder>(snapshot_, with_subfolder(location_, path_of(name)));
}

SharedFolder HubFolder::parent() const {
  if (location_.subfolder.empty()) return nullptr;
  return std::make_shared<HubFolder>(snapshot_, with_subfolder(location_, fs::path{location_.subfolder}.parent_path()));
}

bool HubFolder::has(const std::string& name) const {
  return within(address(""), [&] { return snapshot_->has(path_of(name)); });
}

std::uint64_t HubFolder::size(const std::string& name) const {
  return within(address(""), [&] { return snapshot_->size(path_of(name)).value_or(0); });
}

std::string HubFolder::listed_sha256(const std::string& name) const {
  const std::string tag = has(name) ? snapshot_->file(path_of(name)).etag : "";
  return is_digest(tag, sha256_digits) ? tag : "";
}

std::string HubFolder::listed_git_sha1(const std::string& name) const {
  const std::string tag = has(name) ? snapshot_->file(path_of(name)).etag : "";
  return is_digest(tag, sha1_digits) ? tag : "";
}

SharedBytes HubFolder::open(const std::string& name) const {
  return within(address(""), [&] { return snapshot_->open(path_of(name), address(name)); });
}

void HubFolder::fetch(std::span<const std::string> names) const {
  std::vector<std::string> paths;
  for (const std::string& name : names) paths.push_back(path_of(name));
  within(address(""), [&] { snapshot_->fetch(paths); });
}

std::vector<std::string> HubFolder::available(std::vector<std::string> names) const {
  std::erase_if(names, [&](const std::string& name) {
    if (within(address(""), [&] { return snapshot_->is_available(path_of(name)); })) return false;
    log_info("  going without {}, which {}", name, snapshot_->offline() ? "is not in the cache" : "the server lacks");
    return true;
  });
  return names;
}

void HubFolder::remember() const { snapshot_->remember(); }

void HubFolder::require_online(std::string_view subject) const {
  if (snapshot_->offline()) throw snapshot_->offline()->within(subject).within(address(""));
}

HubPlace find_on_hub(const HubLocation& location) {
  const std::string context =
      location.tried_as_path
          ? fmt::format("{} is not a local file or folder, so it was tried as a Hub name", location.repository)
          : location.text();
  return within(context, [&]() -> HubPlace {
    const auto snapshot = std::make_shared<HubSnapshot>(HubSettings::from_environment(), location);
    const fs::path inner = location.subfolder;
    if (!inner.empty() && snapshot->has(inner)) {
      return {std::make_shared<HubFolder>(snapshot, with_subfolder(location, inner.parent_path())), inner.filename()};
    }
    const auto folder = std::make_shared<HubFolder>(snapshot, location);
    if (folder->all_files().empty() && !inner.empty())
      throw Error{Kind::not_found, "the repository has no '{}'", inner};
    return {folder};
  });
}

}  // namespace slipway
