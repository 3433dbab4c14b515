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
  void operator()(const std::vector<std::string>& items) { put_array(GgufTag::string, items); }

 private:
  template <typename T>
  void put_one(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put_one(const std::string& text) {
    put(std::uint64_t{text.size()});
    bytes += text;
  }

  template <typename T>
  void put_array(GgufTag tag, const std::vector<T>& items) {
    put(GgufTag::array, tag, std::uint64_t{items.size()});
    for (const T& item : items) put(item);
  }
};

}  // namespace

std::string encode_gguf_header(const GgufHeader& header) {
  Encoder out;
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
