#include "store/private_links.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "base/error.h"
#include "base/folder.h"
#include "formats/tokenizer_files.h"
#include "store/model_files.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view system_places[] = {"/etc/", "/proc/", "/run/secrets/", "/sys/"};
constexpr std::string_view key_folders[] = {"/.aws/", "/.azure/", "/.gnupg/", "/.kube/", "/.ssh/"};
constexpr std::size_t min_hash_digits = 30;  // DVC's cache takes two of an MD5's for the folder.

bool has_hidden_part(const fs::path& path) {
  return std::ranges::any_of(path, [](const fs::path& part) {
    // Kubernetes mounts its volumes as links into "..data".
    return part.native().starts_with('.') && !part.native().starts_with("..");
  });
}

bool is_system_place(const fs::path& path) {
  return std::ranges::any_of(system_places, [&](auto place) { return (path / "").native().starts_with(place); });
}

bool is_private_place(const fs::path& path) { return has_hidden_part(path) || is_system_place(path); }

/// A model may itself lie in a private place. It may use what is in its own folder there, and a side file that it
/// shares with its neighbours, as in "checkpoint-10/config.json -> ../config.json".
bool belongs_with(const fs::path& folder, const fs::path& link, const fs::path& target) {
  const fs::path way = target.lexically_relative(folder);
  if (has_hidden_part(way) || (is_system_place(target) && !is_system_place(folder))) return false;
  const bool is_inside = !way.empty() && *way.begin() != "..";
  return is_inside || (link.filename() == target.filename() && is_side_file(target.filename().native()));
}

bool is_among_keys(const fs::path& target) {
  return std::ranges::any_of(key_folders, [&](auto part) { return (target / "").native().contains(part); });
}

bool has_weights(const fs::path& folder) { return std::ranges::any_of(list_folder(folder), is_weights_file); }

/// As in the caches of the Hub, Slipway, Ollama, git-annex and DVC.
bool is_named_by_hash(std::string_view name) {
  std::size_t digits = 0;
  return std::ranges::any_of(name, [&](char letter) {
    digits = std::string_view{"0123456789abcdef"}.contains(letter) ? digits + 1 : 0;
    return digits == min_hash_digits;
  });
}

bool is_part_of_a_model(const fs::path& target) {
  const std::string name = target.filename();
  const std::string with_folder = target.parent_path().filename() / name;
  if (is_tokenizer_file(name) || is_template_file(with_folder) || name == "latest" || name == "README.md") return true;
  return !name.starts_with('.') && has_weights(target.parent_path());
}

}  // namespace

void refuse_private_link(const fs::path& folder, const fs::path& path) {
  std::error_code reported_by_open;
  const fs::path target = fs::canonical(path, reported_by_open);
  if (reported_by_open) return;
  const fs::path top = resolved(folder);
  const bool is_linked = target != (top / path.lexically_relative(folder)).lexically_normal();
  if (!is_linked || !is_private_place(target) || belongs_with(top, path, target)) return;
  if (!is_among_keys(target) && (is_named_by_hash(target.filename().native()) || is_part_of_a_model(target))) return;
  throw Error{Kind::bad_input,
              "{}: leads to {}, where secrets may be kept; remove the link, or copy the file if it is the model's",
              path, target};
}

void refuse_private_folder(const fs::path& folder) {
  const fs::path target = resolved(folder);
  std::error_code unknown;
  const bool is_link = is_symlink((fs::absolute(folder) / "").lexically_normal().parent_path(), unknown);
  if (!is_link || !is_folder(target) || !is_private_place(target)) return;
  if (!is_among_keys(target) && has_weights(target)) return;
  throw Error{Kind::bad_input, "{}: leads to {}, where secrets may be kept; give that path if you mean it", folder,
              target};
}

}  // namespace slipway
