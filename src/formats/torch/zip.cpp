#include "formats/torch/zip.h"

// clang-format off: mz.h declares what the others use.
#include <mz.h>
#include <mz_crypt.h>
#include <mz_strm.h>
#include <mz_zip.h>
// clang-format on

#include <algorithm>
#include <exception>

#include "base/error.h"
#include "formats/torch/byte_cursor.h"

namespace slipway {
namespace {

constexpr std::size_t max_directory_bytes = 64'000'000;

/// Lets minizip read a ByteSource. An exception cannot pass through C, so it waits in `failure`.
struct ZipStream : mz_stream {
  explicit ZipStream(const ByteSource& file) : mz_stream{&functions, nullptr}, cursor{file, 0, file.size()} {}

  static ZipStream& from(void* stream) { return *static_cast<ZipStream*>(static_cast<mz_stream*>(stream)); }

  static std::int32_t read(void* stream, void* out, std::int32_t size) {
    ZipStream& self = from(stream);
    const std::size_t count = std::min<std::uint64_t>(size, self.cursor.left());
    try {
      self.cursor.read({static_cast<std::byte*>(out), count});
      return static_cast<std::int32_t>(count);
    } catch (...) {
      self.failure = std::current_exception();
      return MZ_READ_ERROR;
    }
  }

  static std::int32_t seek(void* stream, std::int64_t offset, std::int32_t origin) {
    ByteCursor& cursor = from(stream).cursor;
    const std::uint64_t end = cursor.position() + cursor.left();
    std::uint64_t position = offset;
    if (origin != MZ_SEEK_SET) position += origin == MZ_SEEK_END ? end : cursor.position();
    if (position > end) return MZ_SEEK_ERROR;
    cursor.seek(position);
    return MZ_OK;
  }

  static std::int64_t tell(void* stream) { return from(stream).cursor.position(); }
  static std::int32_t is_open(void* /*stream*/) { return MZ_OK; }

  static inline mz_stream_vtbl functions{.is_open = is_open, .read = read, .tell = tell, .seek = seek};

  ByteCursor cursor;
  std::exception_ptr failure;
};

struct CloseZip {
  void operator()(void* zip) const {
    mz_zip_close(zip);
    mz_zip_delete(&zip);
  }
};

void add_record(const mz_zip_file& entry, ZipDirectory& directory) {
  const std::string_view name = entry.filename;
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos) return;
  if (directory.records.empty()) directory.folder = name.substr(0, slash);
  if (name.substr(0, slash) != directory.folder) return;
  const ZipRecord record{
      static_cast<std::uint64_t>(entry.disk_offset), static_cast<std::uint64_t>(entry.uncompressed_size), entry.crc,
      entry.compression_method != MZ_COMPRESS_METHOD_STORE, (entry.flag & MZ_ZIP_FLAG_ENCRYPTED) != 0};
  if (!directory.records.emplace(name.substr(slash + 1), record).second) {
    throw Error{Kind::bad_input, "holds the record {:?} twice; save it again with torch.save", name};
  }
}

}  // namespace

ZipDirectory read_zip_directory(const ByteSource& file) {
  ZipStream stream{file};
  const std::unique_ptr<void, CloseZip> zip{mz_zip_create()};
  ZipDirectory directory;
  std::size_t directory_bytes = 0;
  std::int32_t status = mz_zip_open(zip.get(), static_cast<mz_stream*>(&stream), MZ_OPEN_MODE_READ);
  if (status == MZ_OK) status = mz_zip_goto_first_entry(zip.get());
  for (; status == MZ_OK; status = mz_zip_goto_next_entry(zip.get())) {
    mz_zip_file* entry = nullptr;
    if (mz_zip_entry_get_info(zip.get(), &entry) != MZ_OK) break;
    directory_bytes += sizeof(mz_zip_file) + entry->filename_size;
    if (directory_bytes > max_directory_bytes) {
      throw Error{Kind::bad_input, "its zip directory is over {}; save the model in shards",
                  format_bytes(max_directory_bytes)};
    }
    add_record(*entry, directory);
  }
  if (stream.failure) std::rethrow_exception(stream.failure);
  if (status != MZ_END_OF_LIST) {
    throw Error{Kind::bad_input,
                "has no readable zip directory at its end; the file is truncated or damaged, so copy or download it "
                "again"};
  }
  return directory;
}

FileRange locate_record(const ByteSource& file, const ZipRecord& record) {
  if (record.compressed || record.encrypted) {
    throw Error{Kind::bad_input,
                "is {}, which torch.save never does; unzip the file and pack it again with `zip -0 -r`",
                record.encrypted ? "encrypted" : "compressed"};
  }
  // The local header's sizes are zero, and its extra field, which holds the padding, differs from the directory's.
  constexpr std::uint64_t header_bytes = 30;
  constexpr std::uint64_t name_length_offset = 26;
  ByteCursor content{file, 0, file.size()};
  content.skip(record.header_offset);
  content.skip(header_bytes);
  ByteCursor header{file, record.header_offset, content.position()};
  if (header.text(4) != "PK\x03\x04") {
    throw Error{Kind::bad_input,
                "is not where the zip directory says; the file is damaged, so copy or download it again"};
  }
  header.seek(record.header_offset + name_length_offset);
  content.skip(header.number(2));
  content.skip(header.number(2));
  const FileRange range{content.position(), record.size};
  content.skip(record.size);
  return range;
}

FileRange locate_checked_record(const ByteSource& file, const ZipRecord& record) {
  const FileRange range = locate_record(file, record);
  if (record.crc == 0) return range;
  std::uint32_t crc = 0;
  for (ByteCursor content{file, range.offset, range.offset + range.size}; content.left() > 0;) {
    const std::string part = content.text(std::min<std::uint64_t>(content.left(), 64 << 10));
    crc = mz_crypt_crc32_update(crc, reinterpret_cast<const std::uint8_t*>(part.data()), part.size());
  }
  if (crc != record.crc) {
    throw Error{Kind::bad_input, "fails its checksum; the file is damaged, so copy or download it again"};
  }
  return range;
}

}  // namespace slipway
