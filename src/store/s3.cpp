#include "store/s3.h"

#include "base/error.h"

namespace slipway {

void remove_from_s3(const std::string& address) {
  throw Error{Kind::bad_input, "{}: this build cannot reach S3", address};
}

}  // namespace slipway
