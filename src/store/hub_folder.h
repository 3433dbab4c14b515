#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/hub.h"
#include "store/source_folder.h"

namespace slipway {

class HubSnapshot;

/// A folder of a repository at one commit. Its errors start with its address.
class HubFolder final : public SourceFolder {
 public:
  /// The location's subfolder is this folder.
  HubFolder(std::shared_ptr<HubSnapshot> snapshot, HubLocation location);

  /// The files at any depth, hidden ones included.
  const std::vector<std::string>& all_files() const { return all_files_; }

  std::string address(const std::string& name) const override;
  std::string name() const override;
  bool is_local() const override { return false; }
  std::filesystem::path local_path() const override;
  SharedFolder enter(const std::string& name) const override;
  SharedFolder parent() const override;
  bool has(const std::string& name) const override;
  std::uint64_t size(const std::string& name) const override;
  std::string listed_sha256(const std::string& name) const override;
  std::string listed_git_sha1(const std::string& name) const override;
  SharedBytes open(const std::string& name) const override;
  void fetch(std::span<const std::string> names) const override;
  std::vector<std::string> available(std::vector<std::string> names) const override;
  void remember() const override;
  void require_online(std::string_view subject) const override;

 private:
  std::string path_of(const std::string& name) const;

  std::shared_ptr<HubSnapshot> snapshot_;
  HubLocation location_;
  std::vector<std::string> all_files_;
};

struct HubPlace {
  std::shared_ptr<HubFolder> folder;
  std::string file;  ///< Empty unless the location names a file.
};

HubPlace find_on_hub(const HubLocation& location);

}  // namespace slipway
