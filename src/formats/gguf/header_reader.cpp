#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/error_context.h"
#include "formats/gguf/header.h"

namespace slipway {
namespace {

// The largest real vocabularies make a header of under 20 MB.
constexpr std::uint64_t max_gguf_header_bytes = 100'000'000;
constexpr std::uint64_t max_entries = 100'000;
constexpr std::uint64_t max_array_size = 1 << 22;
constexpr std::uint32_t max_dimensions = 4;

/// Reads forward through a buffer.
class Cursor {
 public:
  explicit Cursor(const ByteSource& file) : file_{file} {}

  std::uint64_t position() const { return position_; }

  /// Valid until the next call.
  std::string_view bytes(std::uint64_t count) {
    require(count);
    if (position_ + count > buffer_start_ + buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(std::clamp<std::uint64_t>(1 << 18, count, file_.size() - position_));
      file_.read_at(position_, std::as_writable_bytes(std::span{buffer_}));
    }
    return std::string_view{buffer_}.substr(std::exchange(position_, position_ + count) - buffer_start_, count);
  }

  template <typename T>
  T read() {
    if constexpr (std::is_same_v<T, std::string>) {
      return T{bytes(read<std::uint64_t>())};
    } else {
      T value{};
      bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
      return value;
    }
  }

  std::uint64_t read_count(std::string_view things, std::uint64_t limit) {
    const auto count = read<std::uint64_t>();
    if (count > limit) throw Error{Kind::bad_input, "claims {} {}, over the limit of {}", count, things, limit};
    require(count);
    return count;
  }

 private:
  void require(std::uint64_t count) const {
    if (count > file_.size() - position_) {
      throw Error{Kind::bad_input, "ends inside its header; the file is truncated or damaged, so download it again"};
    }
    if (position_ + count > max_gguf_header_bytes) {
      throw Error{Kind::bad_input, "its header is over the limit of {}", format_bytes(max_gguf_header_bytes)};
    }
  }

  const ByteSource& file_;
  std::uint64_t position_ = 0;
  std::uint64_t buffer_start_ = 0;
  std::string buffer_;
};

GgufValue read_scalar(Cursor& in, GgufTag tag) {
  switch (tag) {
    case GgufTag::u8:
      return std::int64_t{in.read<std::uint8_t>()};
    case GgufTag::i8:
      return std::int64_t{in.read<std::int8_t>()};
    case GgufTag::u16:
      return std::int64_t{in.read<std::uint16_t>()};
    case GgufTag::i16:
      return std::int64_t{in.read<std::int16_t>()};
    case GgufTag::u32:
      return std::int64_t{in.read<std::uint32_t>()};
    case GgufTag::i32:
      return std::int64_t{in.read<std::int32_t>()};
    case GgufTag::u64:
    case GgufTag::i64:
      return in.read<std::int64_t>();
    case GgufTag::f32:
      return double{in.read<float>()};
    case GgufTag::f64:
      return in.read<double>();
    case GgufTag::boolean:
      return in.read<std::uint8_t>() != 0;
    case GgufTag::string:
      return in.read<std::string>();
    case GgufTag::array:
      throw Error{Kind::bad_input, "arrays of arrays are not supported"};
  }
  throw Error{Kind::bad_input, "has the unknown value type {}", std::to_underlying(tag)};
}

template <typename T>
std::vector<T> read_items(Cursor& in, std::uint64_t count) {
  std::vector<T> items(count);
  for (T& item : items) item = in.read<T>();
  return items;
}

StringList read_strings(Cursor& in, std::uint64_t count) {
  StringList items;
  for (std::uint64_t i = 0; i < count; ++i) items.push_back(in.bytes(in.read<std::uint64_t>()));
  return items;
}

GgufValue read_value(Cursor& in) {
  const auto tag = in.read<GgufTag>();
  if (tag != GgufTag::array) return read_scalar(in, tag);
  const auto item_tag = in.read<GgufTag>();
  const std::uint64_t count = in.read_count("items", max_array_size);
  if (item_tag == GgufTag::string) return read_strings(in, count);
  if (item_tag == GgufTag::f32) return read_items<float>(in, count);
  if (item_tag == GgufTag::i32 || item_tag == GgufTag::u32) return read_items<std::int32_t>(in, count);
  for (std::uint64_t i = 0; i < count; ++i) read_scalar(in, item_tag);
  return {};
}

GgufTensor read_tensor(Cursor& in, const std::string& name) {
  const auto dimensions = in.read<std::uint32_t>();
  if (dimensions > max_dimensions) throw Error{Kind::bad_input, "has {} dimensions; the header is damaged", dimensions};
  Shape shape = read_items<std::size_t>(in, dimensions);
  std::ranges::reverse(shape);
  const GgmlType& type = ggml_type(in.read<std::uint32_t>());
  if ((shape.empty() ? 1 : shape.back()) % type.block_values != 0) {
    throw Error{Kind::bad_input, "the rows of {} are not whole {} blocks", format_shape(shape), type.name};
  }
  const std::uint64_t values = checked_bytes(DType::u8, shape);
  return {name, type, std::move(shape), in.read<std::uint64_t>(), values / type.block_values * type.block_bytes};
}

void check_placement(std::vector<GgufTensor> tensors, std::uint64_t data_bytes, std::uint64_t alignment) {
  std::ranges::sort(tensors, {}, [](const GgufTensor& tensor) { return std::pair{tensor.offset, tensor.bytes}; });
  std::set<std::string_view> names;
  std::uint64_t covered = 0;
  for (const GgufTensor& tensor : tensors) {
    if (!names.insert(tensor.name).second) throw Error{Kind::bad_input, "tensor {:?} appears twice", tensor.name};
    if (tensor.offset < covered || tensor.offset % alignment != 0) {
      throw Error{Kind::bad_input, "tensor {:?} is misaligned or overlaps another; the header is damaged", tensor.name};
    }
    const std::uint64_t left = data_bytes - std::min(tensor.offset, data_bytes);
    if (tensor.bytes > left) {
      throw Error{Kind::bad_input,
                  "tensor {:?} needs {} bytes but {} remain; the file is truncated, so download it again", tensor.name,
                  tensor.bytes, left};
    }
    covered = tensor.offset + tensor.bytes;
  }
}

void check_version(Cursor& in) {
  if (in.bytes(gguf_magic.size()) != gguf_magic) throw Error{Kind::bad_input, "is not a GGUF file"};
  const auto version = in.read<std::uint32_t>();
  if (std::byteswap(version) == gguf_version) throw Error{Kind::bad_input, "big-endian GGUF is not supported"};
  if (version < 2 || version > gguf_version) {
    throw Error{Kind::bad_input, "GGUF version {} is not supported; versions 2 and 3 are", version};
  }
}

GgufHeader read_header(const ByteSource& file) {
  Cursor in{file};
  check_version(in);
  const std::uint64_t tensor_count = in.read_count("tensors", max_entries);
  const std::uint64_t key_count = in.read_count("metadata keys", max_entries);
  GgufHeader header;
  for (std::uint64_t i = 0; i < key_count; ++i) {
    const auto key = in.read<std::string>();
    within(fmt::format("metadata key {:?}", key.substr(0, 200)), [&] {
      if (!header.metadata.emplace(key, read_value(in)).second) throw Error{Kind::bad_input, "appears twice"};
    });
  }
  for (std::uint64_t i = 0; i < tensor_count; ++i) {
    const auto name = in.read<std::string>();
    header.tensors.push_back(
        within(fmt::format("tensor {:?}", name.substr(0, 200)), [&] { return read_tensor(in, name); }));
  }
  const std::uint64_t alignment =
      take<std::int64_t>(header.metadata, "general.alignment").value_or(gguf_default_alignment);
  if (!std::has_single_bit(alignment) || alignment > max_gguf_header_bytes) {
    throw Error{Kind::bad_input, "'general.alignment' is {}, but must be a small power of two", alignment};
  }
  header.data_start = round_up(in.position(), alignment);
  check_placement(header.tensors, file.size() - std::min(header.data_start, file.size()), alignment);
  return header;
}

}  // namespace

GgufHeader read_gguf_header(const ByteSource& file) {
  return within(file.name(), [&] { return read_header(file); });
}

}  // namespace slipway
