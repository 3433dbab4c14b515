#include <ranges>
#include <stdexcept>

#include "base/arithmetic.h"
#include "formats/gguf/header.h"

namespace slipway {
namespace {

class Encoder {
 public:
  std::string bytes{gguf_magic};

  template <typename... Values>
  void put(const Values&... values) {
    (put_one(values), ...);
  }

  // One for each kind of GgufValue.
  void operator()(std::monostate /*unread*/) { throw std::logic_error{"a GGUF key has no value"}; }
  void operator()(bool value) { put(GgufTag::boolean, value); }
  void operator()(std::int64_t value) { put(GgufTag::u32, static_cast<std::uint32_t>(value)); }
  void operator()(double value) { put(GgufTag::f32, static_cast<float>(value)); }
  void operator()(const std::string& value) { put(GgufTag::string, value); }
  void operator()(const std::vector<std::int32_t>& items) { put_array(GgufTag::i32, items); }
  void operator()(const std::vector<float>& items) { put_array(GgufTag::f32, items); }

  void operator()(const StringList& items) {
    put(GgufTag::array, GgufTag::string, std::uint64_t{items.size()});
    for (const std::string_view item : items.items()) put_text(item);
  }

 private:
  template <typename T>
  void put_one(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put_one(const std::string& text) { put_text(text); }

  void put_text(std::string_view text) {
    put(std::uint64_t{text.size()});
    bytes += text;
  }

  template <typename T>
  void put_array(GgufTag tag, const std::vector<T>& items) {
    put(GgufTag::array, tag, std::uint64_t{items.size()});
    bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
  }
};

/// Enough for all but an odd header. Growing by steps would copy a vocabulary's megabytes, and touch new pages.
std::size_t likely_header_bytes(const GgufHeader& header) {
  constexpr std::size_t numbers_per_token = sizeof(std::uint64_t) + sizeof(std::int32_t) + sizeof(float);
  std::size_t bytes = 1 << 20;
  for (const GgufValue& value : std::views::values(header.metadata)) {
    if (const auto* list = std::get_if<StringList>(&value)) bytes += list->bytes() + (list->size() * numbers_per_token);
  }
  return bytes;
}

}  // namespace

std::string encode_gguf_header(const GgufHeader& header) {
  Encoder out;
  out.bytes.reserve(likely_header_bytes(header));
  out.put(gguf_version, std::uint64_t{header.tensors.size()}, std::uint64_t{header.metadata.size()});
  for (const auto& [key, value] : header.metadata) {
    out.put(key);
    std::visit(out, value);
  }
  for (const GgufTensor& tensor : header.tensors) {
    out.put(tensor.name, static_cast<std::uint32_t>(tensor.shape.size()));
    for (const std::uint64_t size : std::views::reverse(tensor.shape)) out.put(size);
    out.put(tensor.type.id, tensor.offset);
  }
  out.bytes.resize(round_up(out.bytes.size(), gguf_default_alignment));
  return std::move(out.bytes);
}

}  // namespace slipway
