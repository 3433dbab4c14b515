#include "formats/safetensors/reader.h"

#include "support/errors.h"

namespace slipway {
namespace {

std::string file_of(std::string_view header, std::string_view data) {
  const std::uint64_t size = header.size();
  return fmt::format("{}{}{}", std::string_view{reinterpret_cast<const char*>(&size), sizeof size}, header, data);
}

std::string entry(std::string_view name, std::string_view shape, std::string_view offsets,
                  std::string_view dtype = "U8") {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": [{}], "data_offsets": [{}]}})", name, dtype, shape, offsets);
}

std::string two_bytes(std::string_view data) {
  return file_of(fmt::format("{{{}, {}}}", entry("a", "1", "0, 1"), entry("b", "1", "1, 2")), data);
}

std::string contents(const std::vector<NamedTensor>& tensors) {
  std::string text;
  for (const auto& [name, tensor, same_as] : tensors) {
    std::string bytes(tensor.bytes(), '\0');
    tensor.read(tensor.whole(), std::as_writable_bytes(std::span{bytes}));
    text += fmt::format("{}={};", name, bytes);
  }
  return text;
}

TEST(Safetensors, ReadsScalarsAndEmptyTensorsInFileOrder) {
  const std::string header = fmt::format(R"({{"__metadata__": null, {}, {}, {}}}  )", entry("matrix", "2, 2", "1, 5"),
                                         entry("empty", "0, 3", "1, 1"), entry("scalar", "", "0, 1"));
  EXPECT_EQ(contents(read_safetensors(bytes_in_memory("", file_of(header, "sabcd")))), "scalar=s;empty=;matrix=abcd;");
}

TEST(Safetensors, NamesEachKindOfDamage) {
  const std::pair<std::string, std::string_view> cases[] = {
      {entry("a", "3", "0, 4"), "takes 3 bytes"},
      {entry("a", "3", "0, 3"), "after its last tensor"},
      {entry("a", "3", "1, 4"), "a hole"},
      {entry("a", "3", "0, 3") + "," + entry("b", "2", "2, 4"), "an overlap"},
      {entry("a", "4294967296, 4294967296", "0, 0"), "too large"},
      {entry("a", "-4", "0, 4"), "'shape'"},
      {entry("a", "4", "4"), "'data_offsets'"},
      {entry("a", "4", "0, 4", "C128"), "C128"},
      {R"("a": 3)", "'data_offsets'"},
      {"oops", "not valid JSON"},
  };
  for (const auto& [entries, words] : cases) {
    const SharedBytes file = bytes_in_memory("", file_of("{" + entries + "}", "abcd"));
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { read_safetensors(file); })) << entries;
  }
}

TEST(Safetensors, EveryTruncationIsNamed) {
  const std::string whole = two_bytes("xy");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const SharedBytes file = bytes_in_memory("", whole.substr(0, size));
    EXPECT_TRUE(fails_with(Kind::bad_input, "truncated", [&] { read_safetensors(file); })) << size;
  }
}

}  // namespace
}  // namespace slipway
