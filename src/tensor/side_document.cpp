#include "tensor/side_document.h"

#include <nlohmann/json.hpp>

namespace slipway {

Field side_document(const SideFiles& files, std::string_view name) {
  const auto file = files.find(name);
  if (file == files.end()) return {std::string{name}, nullptr};
  const std::string origin = file->second->name();
  return {origin, std::make_shared<const Json>(parse_python_json(read_all(*file->second), origin))};
}

}  // namespace slipway
