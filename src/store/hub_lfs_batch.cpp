#include "store/hub_lfs_batch.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "base/strings.h"

namespace slipway {
namespace {

constexpr std::size_t files_per_lfs_batch = 256;

/// A proxy passes on the Hub's own addresses, which huggingface_hub also leads back through it.
std::string through_endpoint(const Field& href, const std::string& endpoint) {
  constexpr std::string_view hub = "https://huggingface.co";
  const std::string& url = href.text();
  return url.starts_with(fmt::format("{}/", hub)) ? endpoint + url.substr(hub.size()) : url;
}

/// For a multipart upload, the "header" holds the size of a part, and each part's address under its number.
HubUploadSession read_upload_action(const Field& action, std::uint64_t file_bytes, const std::string& endpoint) {
  const std::string href = through_endpoint(action["href"], endpoint);
  const Field chunk = action["header"]["chunk_size"];
  if (!chunk) return {.part_urls = {href}, .part_bytes = file_bytes, .etags = {""}};
  HubUploadSession session{.part_bytes = chunk.is_text() ? parse_integer<std::uint64_t>(chunk.text()).value_or(0)
                                                         : static_cast<std::uint64_t>(chunk.integer(1)),
                           .completion_url = href};
  if (session.part_bytes == 0) chunk.must_be("a size");
  std::map<std::uint64_t, std::string> by_number;
  for (const Field& part : action["header"].members()) {
    if (const auto number = parse_integer<std::uint64_t>(part.key())) by_number[*number] = part.text();
  }
  const std::uint64_t parts = (file_bytes - 1) / session.part_bytes + 1;
  if (by_number.size() != parts) action.fail(fmt::format("has {} parts, not {}", by_number.size(), parts));
  for (auto& [number, url] : by_number) session.part_urls.push_back(std::move(url));
  session.etags.resize(parts);
  return session;
}

void read_lfs_batch(const HubApi& api, const Field& reply, std::span<const PushFile> files,
                    std::vector<HubWantedFile>& wanted) {
  std::map<std::string, Field> objects;
  for (const Field& object : reply["objects"].items()) objects.emplace(object["oid"].text(), object);
  const std::string& endpoint = api.settings().endpoint;
  for (const PushFile& file : files) {
    const auto found = objects.find(file.sha256());
    if (found == objects.end()) reply["objects"].fail(fmt::format("lacks {:?}", file.path()));
    if (const Field error = found->second["error"]) {
      throw Error{Kind::environment, "{}: the Hub will not store it: {}", file.path(),
                  api.printable(error["message"].is_text() ? error["message"].text() : dump_json(error.json()))};
    }
    const Field actions = found->second["actions"];
    if (!actions["upload"]) continue;
    wanted.push_back({file, read_upload_action(actions["upload"], file.size(), endpoint),
                      actions["verify"] ? through_endpoint(actions["verify"]["href"], endpoint) : ""});
  }
}

}  // namespace

std::vector<HubWantedFile> ask_hub_lfs_batch(HubApi& api, std::span<const PushFile> files, bool create_pr) {
  const std::string url =
      fmt::format("{}/{}.git/info/lfs/objects/batch", api.settings().endpoint, api.location().repository);
  std::vector<HubWantedFile> wanted;
  for (std::size_t first = 0; first < files.size(); first += files_per_lfs_batch) {
    const auto some = files.subspan(first, std::min(files_per_lfs_batch, files.size() - first));
    Json body{{"operation", "upload"},
              {"transfers", Json::array({"basic", "multipart"})},
              {"objects", Json::array()},
              {"hash_algo", "sha256"}};
    for (const PushFile& file : some) body["objects"].push_back({{"oid", file.sha256()}, {"size", file.size()}});
    // Naming the branch would ask for the right to write to it, which a pull request does not need.
    if (!create_pr) body["ref"]["name"] = api.location().revision;
    api.read(api.send(api.lfs_post(url, body)), "ask where to send the large files",
             [&](const Field& reply) { read_lfs_batch(api, reply, some, wanted); });
  }
  return wanted;
}

}  // namespace slipway
