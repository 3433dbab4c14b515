#include "web/pages.h"

#include <string>
#include <string_view>
#include <utility>

namespace slipway {
namespace {

/// Each file's name and text.
constexpr std::pair<std::string_view, std::string_view> page_assets[] = {
#include "web/assets.inc"
};

/// Even if markup got into a page, it could run no script and send nothing elsewhere.
constexpr const char* page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

std::string asset_type(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return name.ends_with(".html") ? "text/html; charset=utf-8" : "";
}

}  // namespace

void add_page_routes(Api& api) {
  for (const auto& [name, text] : page_assets) {
    const HttpResponse page{.content_type = asset_type(name),
                            .body = std::string{text},
                            .headers = {{"Content-Security-Policy", page_policy}, {"Cache-Control", "no-cache"}}};
    if (page.content_type.empty()) continue;
    api.add({"GET", name == "index.html" ? "/" : "/assets/" + std::string{name}, Access::anyone,
             [page](const ApiCall&) { return HttpResponse{page}; }});
  }
}

}  // namespace slipway
