#include "store/hub_commit_body.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/base64.h"
#include "base/json.h"

namespace slipway {
namespace {

std::string commit_line(std::string_view key, const Json& value) {
  return dump_json({{"key", key}, {"value", value}}) + '\n';
}

/// That part of the file's encoding. Every three bytes make four letters.
std::string base64_slice(const PushFile& file, std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t first = offset / 4 * 3;
  std::vector<std::byte> bytes(std::min((offset + size + 3) / 4 * 3, file.size()) - first);
  file.open()->read_at(first, bytes);
  return base64_encode(bytes).substr(offset % 4, size);
}

}  // namespace

HubCommitBody::HubCommitBody(const std::string& summary, const std::string& description, const std::string& parent) {
  Json header{{"summary", summary}, {"description", description}};
  if (!parent.empty()) header["parentCommit"] = parent;
  add_text(commit_line("header", header));
}

void HubCommitBody::add_inline_file(const std::string& path, const PushFile& file) {
  const std::string line = commit_line("file", {{"path", path}, {"encoding", "base64"}, {"content", ""}});
  const std::size_t content_at = line.rfind('"');
  add_text(line.substr(0, content_at));
  size_ += (file.size() + 2) / 3 * 4;
  pieces_.push_back({.end = size_, .file = file});
  add_text(line.substr(content_at));
}

void HubCommitBody::add_large_file(const std::string& path, const PushFile& file) {
  add_text(commit_line("lfsFile", {{"path", path}, {"algo", "sha256"}, {"oid", file.sha256()}, {"size", file.size()}}));
}

void HubCommitBody::add_deletion(const std::string& path) { add_text(commit_line("deletedFile", {{"path", path}})); }

void HubCommitBody::add_text(std::string text) {
  size_ += text.size();
  pieces_.push_back({.end = size_, .text = std::move(text)});
}

void HubCommitBody::read_at(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const auto piece = std::ranges::upper_bound(pieces_, offset, {}, &Piece::end);
    const std::uint64_t within_piece = offset - (piece == pieces_.begin() ? 0 : std::prev(piece)->end);
    const std::uint64_t count = std::min<std::uint64_t>(out.size(), piece->end - offset);
    const std::string text =
        piece->file ? base64_slice(*piece->file, within_piece, count) : piece->text.substr(within_piece, count);
    std::ranges::copy(std::as_bytes(std::span{text}), out.begin());
    offset += count;
    out = out.subspan(count);
  }
}

}  // namespace slipway
