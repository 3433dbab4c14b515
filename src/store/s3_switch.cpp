#include "store/s3_switch.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "store/receipt_hashes.h"

namespace slipway {
namespace {

/// "a/" for "a/file", and for "a/folder/".
std::string prefix_above(const std::string& path) {
  return path.size() < 2 ? "" : path.substr(0, path.rfind('/', path.size() - 2) + 1);
}

}  // namespace

S3Switch::S3Switch(S3Client& client, S3Address folder, const S3Contents& contents, const PushPlan& plan)
    : client_{client}, folder_{std::move(folder)}, contents_{contents}, plan_{plan} {
  for (const PushFile& file : plan.uploads) note_change(file.path());
  for (const std::string& path : plan.deletions) note_change(path);
  for (const PushFile& file : plan.unchanged) note_folders_of(file.path());
  for (const auto& [path, object] : contents.objects) {
    const std::string prefix = prefix_above(path);
    if (!prefixes_.contains(prefix) || !path.substr(prefix.size()).starts_with(set_aside_prefix)) continue;
    copies_.emplace(prefix + path.substr(prefix.size() + set_aside_prefix.size()), object);
  }
}

S3Marker& S3Switch::marker_of(const std::string& prefix) {
  const auto earlier = contents_.markers.find(prefix);
  return markers_.try_emplace(prefix, earlier == contents_.markers.end() ? S3Marker{} : earlier->second).first->second;
}

void S3Switch::note_folders_of(const std::string& path) {
  planned_.insert(path);
  for (std::string prefix = path; !prefix.empty();) {
    prefix = prefix_above(prefix);
    prefixes_.insert(prefix);
    if (contents_.markers.contains(prefix)) marker_of(prefix);
  }
}

void S3Switch::note_change(const std::string& path) {
  note_folders_of(path);
  const std::string home = prefix_above(path);
  const auto [entry, is_first] = marker_of(home).try_emplace(path.substr(home.size()));
  if (const auto stored = contents_.objects.find(path); is_first && stored != contents_.objects.end()) {
    entry->second = stored->second.etag;
    to_set_aside_.push_back(stored->second);
    copies_[path] = {stored->second.address.set_aside(), stored->second.size};
  }
  for (std::string prefix = home; !prefix.empty(); prefix = prefix_above(prefix)) {
    const auto inside = contents_.objects.lower_bound(prefix);
    if (inside != contents_.objects.end() && inside->first.starts_with(prefix)) break;
    marker_of(prefix_above(prefix)).try_emplace(prefix.substr(prefix_above(prefix).size()));
  }
}

void S3Switch::run(std::span<S3Upload> uploads) {
  set_aside();
  throw_if_interrupted();
  client_.outlast_signals();
  try {
    // A parent comes before its subfolders, so a new folder is hidden before it exists.
    for (const auto& [prefix, marker] : markers_) {
      client_.put(folder_ / (prefix + std::string{s3_marker_name}), write_s3_marker(marker));
    }
    restore(planned_);
    replace_files(uploads);
  } catch (const Error&) {
    go_back();
    throw;
  }
  try {
    remove_markers();
  } catch (const Error& error) {
    throw Error{error.kind(), "{}. The folder is marked as unfinished until this push is run again", error.what()};
  }
  remove_copies();
}

void S3Switch::set_aside() {
  std::uint64_t bytes = 0;
  for (const S3Object& object : to_set_aside_) bytes += object.size;
  Progress progress{"keeping the earlier release", bytes, Progress::Unit::bytes};
  try {
    transfer_each(
        to_set_aside_, [](const S3Object& object) { return object.size; },
        [&](const S3Object& object) { copy_within_s3(client_, object, object.address.set_aside(), progress); });
  } catch (const Error& error) {
    if (contents_.markers.empty() && error.kind() != Kind::interrupted) remove_copies();
    throw;
  }
}

void S3Switch::replace_files(std::span<S3Upload> uploads) {
  const auto complete = [&](const auto& is_due) {
    on_s3_connections(uploads, [&](S3Upload& upload) {
      if (is_due(upload)) upload.complete();
    });
  };
  on_s3_connections(uploads, [&](const S3Upload& upload) {
    if (upload.file().is_receipt() && contents_.objects.contains(upload.file().path()))
      client_.remove(upload.address());
  });
  // The large files come late, since going back means that those in place have to be sent again.
  complete([](const S3Upload& upload) { return !upload.file().is_receipt() && upload.has_one_part(); });
  complete([](const S3Upload& upload) { return !upload.file().is_receipt() && !upload.has_one_part(); });
  on_s3_connections(plan_.deletions, [&](const std::string& path) { client_.remove(folder_ / path); });
  complete([](const S3Upload& upload) { return upload.file().is_receipt(); });
}

void S3Switch::restore(const std::set<std::string>& kept) {
  std::vector<std::pair<std::string, std::optional<std::string>>> entries;
  for (const auto& [prefix, marker] : markers_) {
    for (const auto& [name, etag] : marker) {
      if (!name.ends_with('/') && !kept.contains(prefix + name)) entries.emplace_back(prefix + name, etag);
    }
  }
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return is_receipt_name(entry.first); });
  Progress progress{"restoring the earlier release", 0, Progress::Unit::bytes};
  for (const auto& [path, etag] : entries) {
    if (!etag) {
      client_.remove(folder_ / path);
    } else if (!client_.hashes(folder_ / path, *etag)) {
      if (!copies_.contains(path)) throw Error{Kind::environment, "the earlier {} is gone; push a whole release", path};
      copy_within_s3(client_, copies_.at(path), folder_ / path, progress);
    }
  }
}

void S3Switch::go_back() {
  // Where nothing was replaced, the marker hides all that was added, and the next push need not send that again.
  if (copies_.empty()) return;
  try {
    restore({});
    remove_markers();
    remove_copies();
  } catch (const Error& error) {
    log_info("  warning: until this push is run again, only Slipway can read the earlier release: {}", error.what());
  }
}

void S3Switch::remove_markers() {
  for (const std::string& prefix : markers_ | std::views::keys | std::views::reverse) {
    client_.remove(folder_ / (prefix + std::string{s3_marker_name}));
  }
}

void S3Switch::remove_copies() {
  std::vector<S3Address> addresses;
  addresses.reserve(copies_.size());
  for (const auto& [path, copy] : copies_) addresses.push_back(copy.address);
  try {
    on_s3_connections(addresses, [&](const S3Address& address) { client_.remove(address); });
  } catch (const Error& error) {
    log_info("  warning: a copy of the earlier release stays until the next push: {}", error.what());
  }
}

}  // namespace slipway
