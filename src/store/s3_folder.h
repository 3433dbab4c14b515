#pragma once

#include "store/s3_address.h"
#include "store/source_folder.h"

namespace slipway {

/// The folder or the file at an address. Downloads nothing but listings. Each folder is read as it was
/// when it was listed, without the changes of a push that has not finished. A copy that is half done is refused.
SourcePlace find_on_s3(const S3Address& address);

}  // namespace slipway
