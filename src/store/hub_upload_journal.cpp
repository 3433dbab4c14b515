#include "store/hub_upload_journal.h"

#include <nlohmann/json.hpp>

#include <chrono>
#include <fstream>

#include "base/error.h"
#include "base/field.h"
#include "base/hash.h"

namespace slipway {
namespace {

namespace fs = std::filesystem;

/// No signature lasts longer.
constexpr std::chrono::days journal_lifetime{7};

void remove_abandoned_journals(const fs::path& folder) {
  std::error_code ignored;
  for (fs::directory_iterator entry{folder, ignored}; entry != fs::directory_iterator{}; entry.increment(ignored)) {
    const auto written = entry->last_write_time(ignored);
    if (!ignored && written + journal_lifetime < fs::file_time_type::clock::now()) fs::remove(*entry, ignored);
  }
}

/// Does nothing for a line that a kill cut short.
bool read_journal_part(const std::string& line, HubUploadSession& session) {
  try {
    const Field part = Field::parse("", line);
    session.etags[part["part"].id(session.etags.size())] = part["etag"].text();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

HubUploadJournal::HubUploadJournal(const HubSettings& settings, const HubLocation& location,
                                   const std::string& sha256) {
  const std::string name = sha256_of(fmt::format("{} {} {}", settings.endpoint, location.repository, sha256));
  // huggingface_hub's scan of the cache passes over .locks, and would complain of any other folder.
  path_ = settings.cache / ".locks" / "slipway-uploads" / name;
}

std::optional<HubUploadSession> HubUploadJournal::load(std::uint64_t file_bytes) const {
  std::ifstream file{path_};
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  HubUploadSession session;
  try {
    const Field start = Field::parse("", line);
    session.completion_url = start["completion_url"].text();
    session.part_bytes = start["part_bytes"].integer(1);
    for (const Field& url : start["part_urls"].items()) session.part_urls.push_back(url.text());
  } catch (const Error&) {
    return std::nullopt;
  }
  if (session.part_urls.size() != (file_bytes - 1) / session.part_bytes + 1) return std::nullopt;
  session.etags.resize(session.part_urls.size());
  while (std::getline(file, line)) read_journal_part(line, session);
  return session;
}

void HubUploadJournal::begin(const HubUploadSession& session) const {
  std::error_code failure;
  fs::create_directories(path_.parent_path(), failure);
  fs::permissions(path_.parent_path(), fs::perms::owner_all, failure);
  if (failure) return;
  remove_abandoned_journals(path_.parent_path());
  std::ofstream{path_} << dump_json({{"completion_url", session.completion_url},
                                     {"part_bytes", session.part_bytes},
                                     {"part_urls", session.part_urls}});
}

void HubUploadJournal::add_part(std::size_t index, const std::string& etag) const {
  // The break comes first, so that what follows a cut line starts a new one.
  std::ofstream{path_, std::ios::app} << '\n' + dump_json({{"part", index}, {"etag", etag}});
}

void HubUploadJournal::remove() const {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

}  // namespace slipway
