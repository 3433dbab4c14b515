#include "store/hub_settings.h"

#include <strings.h>

#include <algorithm>
#include <charconv>

#include "base/byte_source.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/http_client.h"
#include "base/url.h"

namespace slipway {
namespace {

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = environment_value(names).value_or("");
  return std::ranges::any_of(std::initializer_list{"1", "on", "yes", "true"},
                             [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; });
}

double seconds_from(const char* name, double fallback_s) {
  const auto text = environment_value({name});
  if (!text) return fallback_s;
  double seconds = 0;
  const auto [end, status] = std::from_chars(text->data(), text->data() + text->size(), seconds);
  if (status == std::errc{} && *end == '\0' && seconds > 0) return seconds;
  throw Error{Kind::bad_input, "{} must be a number of seconds above 0, not '{}'", name, *text};
}

std::string authorization_from(std::string_view token, std::string_view origin) {
  constexpr std::string_view blank = " \t\r\n";
  if (token.starts_with("\xEF\xBB\xBF")) token.remove_prefix(3);
  token.remove_prefix(std::min(token.find_first_not_of(blank), token.size()));
  token = token.substr(0, token.find_last_not_of(blank) + 1);
  return token.empty() ? "" : bearer(token, origin);
}

std::string find_authorization(const std::filesystem::path& home) {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  if (const auto token = environment_value({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) {
    return authorization_from(*token, "HF_TOKEN");
  }
  const std::filesystem::path file = environment_path({"HF_TOKEN_PATH"}).value_or(home / "token");
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return "";
  return authorization_from(read_all(*open_file(file), 65'536), file.native());
}

std::filesystem::path find_home() {
  if (const auto home = environment_path({"HF_HOME"})) return *home;
  if (const auto caches = environment_path({"XDG_CACHE_HOME"})) return *caches / "huggingface";
  return home_folder() / ".cache" / "huggingface";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  std::string endpoint = environment_value({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  if (!origin_of(endpoint)) {
    throw Error{Kind::bad_input, "HF_ENDPOINT must be an address that starts with https:// or http://, not '{}'",
                endpoint};
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const std::filesystem::path home = find_home();
  return {.endpoint = endpoint,
          .authorization = find_authorization(home),
          .cache = environment_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home / "hub"),
          .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .metadata_timeout_s = seconds_from("HF_HUB_ETAG_TIMEOUT", 10),
          .download_timeout_s = seconds_from("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
}

}  // namespace slipway
