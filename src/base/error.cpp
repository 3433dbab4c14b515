#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace slipway {
namespace {

struct Statuses {
  int exit;
  int http;
};

Statuses statuses(Kind kind) {
  switch (kind) {
    case Kind::check_failed:
      return {1, 422};
    case Kind::bad_input:
      return {2, 400};
    case Kind::not_found:
      return {2, 404};
    case Kind::unauthorized:
      return {2, 401};
    case Kind::overloaded:
      return {3, 429};
    case Kind::interrupted:
      return {130, 503};
    case Kind::environment:
      break;
  }
  return {3, 500};
}

}  // namespace

Error Error::within(std::string_view context) const { return Error{kind_, "{}: {}", context, what()}; }

int exit_status(Kind kind) { return statuses(kind).exit; }

int http_status(Kind kind) { return statuses(kind).http; }

Error file_error(int code, std::string_view action, const std::filesystem::path& path) {
  Kind kind = Kind::environment;
  if (code == ENOENT) kind = Kind::not_found;
  if (code == EISDIR || code == ENOTDIR || code == EEXIST || code == ENAMETOOLONG || code == ELOOP)
    kind = Kind::bad_input;
  return Error{kind, "{}: cannot {}: {}", path, action, std::generic_category().message(code)};
}

}  // namespace slipway
