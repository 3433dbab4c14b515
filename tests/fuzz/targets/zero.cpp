#include <vector>

#include "formats/zero/reader.h"
#include "fuzz/harness.h"

/// The input is the files of a DeepSpeed tag folder.
void slipway::fuzz::run(std::string_view input) {
  const SideFiles files = files_in(input, "latest");
  std::vector<std::string> names;
  for (const auto& [name, content] : files) names.push_back(name);
  read_corners(read_zero("input", names, [&](const std::string& name) { return files.at(name); }).tensors);
}
