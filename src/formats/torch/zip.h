#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/byte_source.h"

namespace slipway {

struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct ZipRecord {
  std::uint64_t header_offset = 0;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  bool compressed = false;
  bool encrypted = false;
};

/// The central directory of a zip file whose records lie in one top folder.
struct ZipDirectory {
  std::string folder;
  std::map<std::string, ZipRecord, std::less<>> records;  ///< By their names within the folder.
};

ZipDirectory read_zip_directory(const ByteSource& file);

/// Where a record's content lies. Throws bad_input if it is compressed, encrypted or not all in the file.
FileRange locate_record(const ByteSource& file, const ZipRecord& record);

/// The same, but also reads the content to compare it with its checksum, if one was saved.
FileRange locate_checked_record(const ByteSource& file, const ZipRecord& record);

}  // namespace slipway
