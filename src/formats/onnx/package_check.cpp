#include "formats/onnx/package_check.h"

#include <utility>

#include "base/format.h"
#include "formats/onnx/package.h"
#include "formats/onnx/ports.h"

namespace slipway {
namespace {

std::size_t port_extent(const OnnxGraphSummary& graph, const std::string& port, std::size_t axis, std::size_t if_open) {
  const auto found = graph.ports.find(port);
  const bool is_fixed = found != graph.ports.end() && axis < found->second.size() && found->second[axis] > 0;
  return is_fixed ? static_cast<std::size_t>(found->second[axis]) : if_open;
}

/// A folder may hold several graphs of one model, of which its config can name only one.
bool names_graph_beside(const std::string& filename, const std::filesystem::path& graph) {
  const std::filesystem::path named = std::filesystem::path{filename}.lexically_normal();
  std::error_code ignored;
  return !named.has_parent_path() && named.extension() == ".onnx" &&
         std::filesystem::is_regular_file(graph.parent_path() / named, ignored);
}

}  // namespace

std::string genai_config_mismatch(const Field& stated, const std::filesystem::path& path, const OnnxGraphSummary& graph,
                                  const ModelSpec& source) {
  if (!stated) return {};
  const Field decoder = stated["decoder"];
  const Field filename = decoder["filename"];
  if (!filename) return fmt::format("{} has no filename", genai_config_name);
  if (!names_graph_beside(filename.text(), path)) {
    return fmt::format("{} has the filename {:?}, but the graph is {:?}", genai_config_name, filename.text(),
                       path.filename().native());
  }

  std::size_t layers = 0;
  while (graph.ports.contains(onnx_ports::past(layers, "key"))) ++layers;
  const std::string cache = onnx_ports::past(0, "key");
  const struct {
    const Field& section;
    std::string_view key;
    std::size_t actual;
  } sizes[] = {{decoder, "num_hidden_layers", layers},
               {decoder, "num_key_value_heads", port_extent(graph, cache, 1, source.kv_heads)},
               {decoder, "head_size", port_extent(graph, cache, 3, source.head_size)},
               {stated, "vocab_size", port_extent(graph, onnx_ports::logits, 2, source.vocabulary_size)}};
  for (const auto& [section, key, actual] : sizes) {
    const Field given = section[key];
    if (!given) return fmt::format("{} has no {}", genai_config_name, key);
    if (std::cmp_not_equal(given.integer(), actual)) {
      return fmt::format("{} has {} {}, but the graph has {}", genai_config_name, key, given.integer(), actual);
    }
  }
  return {};
}

}  // namespace slipway
