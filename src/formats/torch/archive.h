#pragma once

#include <map>
#include <string>

#include "formats/torch/element_types.h"
#include "formats/torch/pickle.h"
#include "formats/torch/zip.h"

namespace slipway {

struct TorchStorage {
  const TorchElementType* type = nullptr;
  FileRange range;
};

/// A file that torch.save wrote, as a zip or in the legacy format: a pickle, and the storages that it refers to.
class TorchArchive {
 public:
  /// Reads the pickle and no storage. Throws bad_input, naming the file.
  explicit TorchArchive(SharedBytes file);

  const SharedBytes& file() const { return file_; }
  const Pickle& pickle() const { return pickle_; }
  const PickleValue& root() const { return *pickle_.root; }
  bool big_endian() const { return big_endian_; }

  /// The file's stem when it was saved, or "archive", or empty in the legacy format.
  const std::string& saved_as() const { return zip_.folder; }

  /// Where the storage that a persistent reference stands for lies. Throws bad_input unless all of it is in the file.
  TorchStorage storage(const PickleValue& reference) const;

 private:
  void read_zip();
  void read_legacy();
  const ZipRecord& record(std::string_view name) const;

  SharedBytes file_;
  Pickle pickle_;
  bool big_endian_ = false;
  ZipDirectory zip_;
  std::map<std::string, FileRange, std::less<>> legacy_storages_;
};

}  // namespace slipway
