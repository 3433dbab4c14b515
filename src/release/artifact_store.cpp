#include "release/artifact_store.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <span>
#include <vector>

#include "base/disk_space.h"
#include "base/error.h"
#include "base/field.h"
#include "base/file.h"
#include "base/file_switch.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/make_folders.h"
#include "base/receipt_format.h"
#include "formats/shard_index.h"
#include "store/push.h"
#include "store/s3.h"
#include "store/source_folder.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t copied_piece_bytes = 1 << 20;

/// Returns the SHA-256 of `source`, having written it to `copy` if that is not null.
std::string hash_and_copy(const ByteSource& source, File* copy) {
  Hasher hasher;
  std::vector<std::byte> buffer(copied_piece_bytes);
  for (std::uint64_t offset = 0; offset < source.size(); offset += buffer.size()) {
    throw_if_interrupted();
    const std::span piece{buffer.data(), std::min<std::uint64_t>(buffer.size(), source.size() - offset)};
    source.read_at(offset, piece);
    hasher.update(piece);
    if (copy != nullptr) copy->write_at(offset, piece);
  }
  return hasher.finish();
}

/// False across file systems, and on those that have no links.
bool try_hard_link(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::create_hard_link(from, to, failure);
  return !failure;
}

void remove_tree(const fs::path& path) {
  std::error_code failure;
  fs::remove_all(path, failure);
  if (failure) throw file_error(failure.value(), "remove", path);
}

/// Where an artifact is put together beside its address.
fs::path arriving_folder(const fs::path& address) {
  return address.parent_path() / (".arriving-" + address.filename().native());
}

/// `check_links` also reads the files that needed no copying.
void copy_listed_files(const std::string& address, const fs::path& folder, bool check_links) {
  const SharedFolder stored = find_source(address).folder;
  const auto bring = [&](const std::string& name, const std::string& sha256) {
    make_folders((folder / name).parent_path());
    stored->fetch(std::span{&name, 1});
    std::string found = sha256;
    if (!try_hard_link(resolved(stored->local_path() / name), folder / name)) {
      require_disk_space(folder, stored->size(name), "choose another --store");
      File copy{folder / name, File::Mode::create};
      found = hash_and_copy(*stored->open(name), &copy);
      copy.sync();
    } else if (check_links) {
      found = hash_and_copy(*open_file(folder / name), nullptr);
    }
    if (!sha256.empty() && found != sha256) {
      throw Error{Kind::check_failed, "{}: is not what its receipt says", stored->address(name)};
    }
    sync_folder((folder / name).parent_path());
  };
  const std::string receipt_name{receipt_file};
  const Field receipt = Field::parse(stored->address(receipt_name), read_all(*stored->open(receipt_name)));
  refuse_newer_receipt(receipt, stored->address(receipt_name));
  for (const Field& file : receipt["files"].items()) {
    if (!is_contained_path(file["path"].text())) file["path"].fail("leads out of the artifact");
    bring(file["path"].text(), file["sha256"].text());
  }
  bring(receipt_name, "");
}

}  // namespace

void check_store(const std::string& store) {
  if (is_in_s3(store)) {
    check_push(address_under(store, "release"), {});
  } else if (store.empty() || store.contains("://") || (entry_exists(store) && !is_folder(store))) {
    throw Error{Kind::bad_input, "must be a folder or s3://bucket/prefix, not {}", json_quoted(store)};
  }
}

std::string address_under(const std::string& address, std::string_view name) {
  if (name.empty()) return address;
  return fmt::format("{}{}{}", address, address.ends_with('/') ? "" : "/", name);
}

bool is_occupied(const std::string& address) {
  if (!is_in_s3(address)) return entry_exists(address);
  try {
    find_source(address);
    return true;
  } catch (const Error& error) {
    if (error.kind() != Kind::not_found) throw;
    return false;
  }
}

void put_artifact(const fs::path& folder, const std::string& address) {
  if (is_in_s3(address)) {
    push(folder, address, {});
    return;
  }
  const fs::path arriving = arriving_folder(address);
  remove_tree(arriving);
  try {
    copy_listed_files(folder, arriving, false);
    if (!entry_exists(address) || !exchange_entries(arriving, address)) {
      remove_tree(address);
      if (::rename(arriving.c_str(), address.c_str()) != 0) throw file_error(errno, "create", address);
    }
    sync_folder(arriving.parent_path());
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(arriving, ignored);
    throw;
  }
  remove_tree(arriving);
}

void copy_artifact(const std::string& address, const fs::path& folder) {
  remove_tree(folder);
  copy_listed_files(address, folder, true);
  sync_folder(folder.parent_path());
}

void remove_artifact(const std::string& address) {
  if (is_in_s3(address)) {
    remove_from_s3(address);
  } else {
    remove_tree(arriving_folder(address));
    remove_tree(address);
  }
}

}  // namespace slipway
