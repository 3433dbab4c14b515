#include "formats/gguf/header.h"

#include "support/errors.h"

namespace slipway {
namespace {

GgufHeader sample() {
  return {{{"flag", true},
           {"count", std::int64_t{7}},
           {"ratio", 0.5},
           {"words", StringList{"a", ""}},
           {"scores", std::vector<float>{1, 2}}},
          {{"matrix", ggml_type(DType::q8_0), {2, 32}, 0}, {"vector", ggml_type(DType::f32), {3}, 96}}};
}

std::string gguf_file_of(const GgufHeader& header) { return encode_gguf_header(header) + std::string(96 + 12, '\0'); }

GgufHeader read(const std::string& bytes) { return read_gguf_header(*bytes_in_memory("test", bytes)); }

TEST(GgufHeader, RoundTrips) {
  const GgufHeader header = read(gguf_file_of(sample()));
  EXPECT_TRUE(header.metadata == sample().metadata);
  EXPECT_EQ(header.data_start, encode_gguf_header(sample()).size());
  EXPECT_EQ(header.tensors.at(0).shape, (Shape{2, 32}));
  EXPECT_EQ(header.tensors.at(0).bytes, 68);
}

TEST(GgufHeader, EveryTruncationIsNamed) {
  const std::string whole = gguf_file_of(sample());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_with(Kind::bad_input, "truncated", [&] { read(whole.substr(0, size)); })) << size;
  }
}

TEST(GgufHeader, AfterAnyChangedByteItIsRefusedOrItsTensorsLieInTheFile) {
  const std::string whole = gguf_file_of(sample());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    for (const char byte : {'\0', '\x09', '\x7F', '\xFF'}) {
      std::string changed = whole;
      changed[i] = byte;
      try {
        const GgufHeader header = read(changed);
        for (const GgufTensor& tensor : header.tensors) {
          EXPECT_LE(header.data_start + tensor.offset + tensor.bytes, changed.size());
        }
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), Kind::bad_input) << error.what();
      }
    }
  }
}

TEST(GgufHeader, NamesBadTensors) {
  const std::pair<GgufTensor, std::string_view> cases[] = {
      {{"matrix", ggml_type(DType::f32), {3}, 96}, "twice"},
      {{"other", ggml_type(DType::f32), {3}, 64}, "overlaps"},
      {{"other", ggml_type(DType::q8_0), {3}, 96}, "whole q8_0 blocks"},
      {{"other", GgmlType{.id = 999}, {3}, 96}, "999"},
  };
  for (const auto& [tensor, words] : cases) {
    GgufHeader header = sample();
    header.tensors.back() = tensor;
    EXPECT_TRUE(fails_with(Kind::bad_input, words, [&] { read(gguf_file_of(header)); }));
  }
}

}  // namespace
}  // namespace slipway
