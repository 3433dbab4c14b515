#include "base/user_text.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace slipway {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t text_piece_bytes = 1 << 18;

struct TextEncoding {
  std::string_view mark;
  const char* name;
};

/// The first whose mark starts the file applies.
constexpr TextEncoding text_encodings[] = {{"\xFF\xFE\0\0"sv, "UTF-32LE"}, {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                           {"\xFF\xFE", "UTF-16LE"},       {"\xFE\xFF", "UTF-16BE"},
                                           {"\xEF\xBB\xBF", "UTF-8"},      {"", "UTF-8"}};

void read_piece(const ByteSource& file, std::uint64_t offset, std::size_t most, std::string& piece) {
  piece.resize(std::min<std::uint64_t>(most, file.size() - offset));
  file.read_at(offset, std::as_writable_bytes(std::span{piece}));
}

/// Looks at eight bytes at a time, since iconv is several times slower than the readers behind it.
bool is_plain_ascii(std::string_view bytes) {
  std::uint64_t seen = 0;
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    seen |= word;
  }
  for (const char byte : bytes) seen |= static_cast<unsigned char>(byte);
  return (seen & 0x8080'8080'8080'8080) == 0;
}

std::size_t count_line_breaks(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++count;
  return count;
}

}  // namespace

void read_user_text(const ByteSource& file, std::string_view origin,
                    const std::function<void(std::string_view)>& take) {
  std::string piece;
  read_piece(file, 0, 4, piece);
  const TextEncoding& encoding =
      *std::ranges::find_if(text_encodings, [&](const TextEncoding& one) { return piece.starts_with(one.mark); });
  const std::unique_ptr<void, int (*)(iconv_t)> converter{iconv_open("UTF-8", encoding.name), iconv_close};

  std::string converted;
  std::size_t line = 1;
  for (std::uint64_t offset = encoding.mark.size(); offset < file.size();) {
    read_piece(file, offset, text_piece_bytes, piece);
    std::string_view text = piece;
    std::size_t unread = 0;
    bool invalid = false;
    if (encoding.name != "UTF-8"sv || !is_plain_ascii(piece)) {
      converted.resize(2 * piece.size());
      char* from = piece.data();
      char* to = converted.data();
      std::size_t room = converted.size();
      unread = piece.size();
      iconv(converter.get(), &from, &unread, &to, &room);
      // A character that the piece's end cut is read again with the next piece.
      invalid = unread > 0 && (errno != EINVAL || unread == piece.size());
      text = {converted.data(), to};
    }
    if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
      text = text.substr(0, zero);
      invalid = true;
    }
    line += count_line_breaks(text);
    if (invalid) {
      throw Error{Kind::bad_input, "{}: line {} is not {} text; save the file as UTF-8", origin, line, encoding.name};
    }
    take(text);
    offset += piece.size() - unread;
  }
}

std::string user_text(std::string_view bytes, std::string_view origin) {
  std::string text;
  read_user_text(*bytes_in_memory(std::string{origin}, std::string{bytes}), origin,
                 [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace slipway
