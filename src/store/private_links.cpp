#include "store/private_links.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "base/error.h"
#include "base/folder.h"
#include "formats/peft/adapter.h"
#include "store/model_files.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view system_places[] = {"/etc/", "/proc/", "/run/secrets/", "/sys/"};
constexpr std::string_view key_folders[] = {"/.aws/", "/.azure/", "/.gnupg/", "/.kube/", "/.ssh/"};
constexpr std::size_t min_hash_digits = 30;  // DVC's cache takes two of an MD5's for the folder.

/// Only the part of the way that leaves `folder` counts, since a model may itself lie in a hidden folder.
bool is_private_place(const fs::path& target, const fs::path& folder) {
  const auto is_hidden = [](const fs::path& part) {
    // Kubernetes mounts its volumes as links into "..data".
    return part.native().starts_with('.') && !part.native().starts_with("..");
  };
  const auto is_system = [&](std::string_view place) {
    return target.native().starts_with(place) && !folder.native().starts_with(place);
  };
  return std::ranges::any_of(target.lexically_relative(folder), is_hidden) ||
         std::ranges::any_of(system_places, is_system);
}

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
  if (is_tokenizer_file(name) || is_template_file(with_folder) || name == "latest") return true;
  return !name.starts_with('.') && std::ranges::any_of(list_folder(target.parent_path()), is_weights_file);
}

}  // namespace

void refuse_private_link(const fs::path& folder, const fs::path& path) {
  std::error_code reported_by_open;
  const fs::path target = fs::canonical(path, reported_by_open);
  if (reported_by_open) return;
  const fs::path top = resolved(folder);
  const bool is_linked = target != (top / path.lexically_relative(folder)).lexically_normal();
  if (!is_linked || !is_private_place(target, top)) return;
  const bool is_among_keys =
      std::ranges::any_of(key_folders, [&](auto part) { return target.native().contains(part); });
  if (!is_among_keys && (is_named_by_hash(target.filename().native()) || is_part_of_a_model(target))) return;
  throw Error{Kind::bad_input,
              "{}: leads to {}, where secrets may be kept; remove the link, or copy the file if it is the model's",
              path, target};
}

}  // namespace slipway
