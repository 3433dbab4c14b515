#include "formats/torch/zip.h"

#include "formats/torch/reader.h"
#include "fuzz/harness.h"

/// The input is a zip file that torch.save wrote.
void slipway::fuzz::run(std::string_view input) {
  const SharedBytes file = strict_file(input);
  const ZipDirectory directory = read_zip_directory(*file);
  for (const auto& named : directory.records) {
    accepts([&] {
      const FileRange range = locate_checked_record(*file, named.second);
      require(range.offset <= input.size() && range.size <= input.size() - range.offset, "a record lies in the file");
    });
  }
  read_corners(read_torch(file).tensors);
}
