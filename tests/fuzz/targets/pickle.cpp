#include "formats/torch/pickle.h"

#include "formats/torch/reader.h"
#include "fuzz/harness.h"

/// The input is a bare pickle, or torch.save's legacy format: five pickles and then the data.
void slipway::fuzz::run(std::string_view input) {
  const SharedBytes file = strict_file(input);
  ByteCursor cursor{*file, 0, file->size()};
  require(read_pickle(cursor).root != nullptr, "a pickle has a value");
  read_corners(read_torch(file).tensors);
}
