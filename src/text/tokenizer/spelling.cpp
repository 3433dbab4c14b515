#include "text/tokenizer/spelling.h"

#include <array>
#include <charconv>

#include "base/format.h"
#include "base/strings.h"
#include "text/tokenizer/unicode.h"

namespace slipway::tokenizer {
namespace {

/// A visible Latin-1 character stands for itself, and the other 68 bytes take the characters from U+0100 in order.
struct Alphabet {
  std::array<char32_t, 256> code_of{};
  std::array<std::optional<char>, 256 + 68> byte_of{};
};

constexpr Alphabet alphabet = [] {
  Alphabet made;
  char32_t spare = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    made.code_of[byte] = visible ? byte : spare++;
    made.byte_of[made.code_of[byte]] = static_cast<char>(byte);
  }
  return made;
}();

/// A spelling with a character from outside the alphabet stands for itself.
std::string decode_byte_level(std::string_view spelling) {
  std::string bytes;
  for (std::size_t offset = 0; offset < spelling.size();) {
    const auto [code, size] = character_at(spelling, offset);
    if (code >= alphabet.byte_of.size() || !alphabet.byte_of[code]) return std::string{spelling};
    bytes += *alphabet.byte_of[code];
    offset += size;
  }
  return bytes;
}

}  // namespace

std::string byte_level_spelling(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(spelling, alphabet.code_of[static_cast<unsigned char>(byte)]);
  return spelling;
}

std::string fallback_spelling(unsigned char byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

std::string decode_spelling(std::string_view spelling, const Decoder& decoder) {
  if (decoder.byte_level) return decode_byte_level(spelling);
  if (const auto byte = fallback_byte(spelling); byte && decoder.byte_fallback) return {*byte};
  return decoder.space.empty() ? std::string{spelling} : replace_all(spelling, decoder.space, " ");
}

}  // namespace slipway::tokenizer
