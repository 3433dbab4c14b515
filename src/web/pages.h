#pragma once

#include "web/api.h"

namespace slipway {

/// The dashboard, at / and under /assets. Anyone may load it, since all its data comes through the API.
void add_page_routes(Api& api);

}  // namespace slipway
