#include "formats/onnx/reader.h"

#include <map>

#include "base/error.h"
#include "formats/signature.h"

namespace slipway {

Checkpoint read_onnx(const SharedBytes& graph_file, const OnnxGraphSummary& graph,
                     const std::function<SharedBytes(const std::string&)>& open) {
  std::map<std::string, SharedBytes> files{{"", graph_file}};
  for (const std::string& name : graph.data_files) require_content(*(files[name] = open(name)));

  Checkpoint checkpoint{.origin = graph_file->name(), .format = "onnx"};
  for (const OnnxStoredTensor& stored : graph.tensors) {
    if (!stored.offset) continue;
    const SharedBytes& file = files.at(stored.file);
    if (*stored.offset > file->size() || stored.bytes > file->size() - *stored.offset) {
      throw Error{Kind::bad_input,
                  "{}: tensor {:?} needs {} bytes from offset {}, but the file has only {}; copy or export it again",
                  file->name(),
                  stored.name,
                  stored.bytes,
                  *stored.offset,
                  file->size()};
    }
    if (const auto dtype = dtype_named(stored.type)) {
      checkpoint.tensors.push_back({stored.name, stored_tensor(file, *stored.offset, *dtype, stored.shape)});
    }
  }
  return checkpoint;
}

}  // namespace slipway
