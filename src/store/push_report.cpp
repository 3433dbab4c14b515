#include "store/push_report.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/quoting.h"

namespace slipway {

Json push_json(const PushResult& result) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json{} : Json(text); };
  return {{"uploaded", result.uploaded},
          {"skipped", result.skipped},
          {"deleted", result.deleted},
          {"left_out", result.left_out},
          {"uploaded_bytes", result.uploaded_bytes},
          {"commit", or_null(result.commit.id)},
          {"url", or_null(result.commit.url)},
          {"pull_request_url", or_null(result.commit.pull_request_url)}};
}

std::string describe_push(const PushResult& result, const std::string& destination, bool dry_run) {
  std::string text;
  for (const std::string& path : result.uploaded) text += fmt::format("upload  {}\n", path);
  for (const std::string& path : result.deleted) text += fmt::format("delete  {}\n", one_line(path));
  if (!result.left_out.empty()) {
    text += fmt::format("Left out, as hidden, ignored or training state: {}\n",
                        one_line(format_list(result.left_out), 1000));
  }
  if (result.uploaded.empty() && result.deleted.empty()) {
    text += fmt::format("{} is up to date: {} unchanged\n", destination, result.skipped.size());
  } else {
    text += fmt::format("{} to {}: {} uploaded ({}), {} unchanged, {} deleted\n", dry_run ? "Would push" : "Pushed",
                        destination, result.uploaded.size(), format_bytes(result.uploaded_bytes), result.skipped.size(),
                        result.deleted.size());
  }
  const PushCommit& commit = result.commit;
  if (!commit.pull_request_url.empty())
    return text + fmt::format("Pull request: {}\n", one_line(commit.pull_request_url));
  if (!commit.id.empty()) text += fmt::format("Commit: {}\n", one_line(commit.url.empty() ? commit.id : commit.url));
  return text;
}

}  // namespace slipway
