#include "release/remote_error.h"

#include "base/field.h"
#include "base/quoting.h"

namespace slipway {
namespace {

Kind kind_of_status(int status) {
  for (const Kind kind : {Kind::check_failed, Kind::not_found, Kind::unauthorized, Kind::overloaded}) {
    if (http_status(kind) == status) return kind;
  }
  return status / 100 == 4 ? Kind::bad_input : Kind::environment;
}

}  // namespace

Error remote_error(int status, std::string_view body) {
  try {
    return Error{kind_of_status(status), "{}", Field::parse("", body)["error"]["message"].text()};
  } catch (const Error&) {
    return Error{kind_of_status(status), "HTTP {}: {}", status, one_line(body)};
  }
}

}  // namespace slipway
