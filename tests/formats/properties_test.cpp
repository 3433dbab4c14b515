#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/arithmetic.h"
#include "formats/gguf/header.h"
#include "formats/planned_bytes.h"
#include "formats/safetensors/reader.h"
#include "formats/safetensors/types.h"
#include "formats/safetensors/writer.h"
#include "formats/shard_index.h"
#include "support/chance.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

std::vector<NamedTensor> any_tensors(Chance& chance) {
  std::vector<NamedTensor> tensors;
  for (std::size_t count = 1 + chance.below(8); count > 0; --count) {
    const DType dtype = chance.one_of(safetensors_types).dtype;
    Shape shape(chance.below(4) + (dtype == DType::f4_x2 ? 1 : 0));
    for (std::size_t& size : shape) size = chance.below(6);
    const SharedBytes values = bytes_in_memory("values", chance.bytes(checked_bytes(dtype, shape)));
    tensors.push_back({chance.text(4) + '.' + std::to_string(count), stored_tensor(values, 0, dtype, shape)});
  }
  return tensors;
}

auto stored_by_name(const std::vector<NamedTensor>& tensors) {
  std::multimap<std::string, std::tuple<std::string_view, Shape, std::string>> stored;
  for (const auto& [name, tensor, same_as] : tensors) {
    std::string bytes(tensor.bytes(), '\0');
    tensor.read(tensor.whole(), std::as_writable_bytes(std::span{bytes}));
    stored.emplace(name, std::tuple{info(tensor.dtype()).name, tensor.shape(), bytes});
  }
  return stored;
}

TEST(SafetensorsProperty, WhatIsWrittenIsReadBackAndWrittenAlike) {
  const auto written = [](const std::vector<NamedTensor>& tensors) {
    return planned_bytes("file", plan_safetensors(tensors, UINT64_MAX, "test").at(0).content);
  };
  for (unsigned seed = 0; seed < 100; ++seed) {
    Chance chance{seed};
    const std::vector<NamedTensor> tensors = any_tensors(chance);
    const std::vector<NamedTensor> read_back = read_safetensors(written(tensors));
    ASSERT_EQ(stored_by_name(read_back), stored_by_name(tensors)) << seed;
    ASSERT_EQ(read_all(*written(read_back)), read_all(*written(tensors))) << seed;
  }
}

TEST(SafetensorsProperty, ShardsOfAnySizeHoldEachTensorOnce) {
  std::size_t sharded = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Chance chance{seed};
    const std::vector<NamedTensor> tensors = any_tensors(chance);
    const std::uint64_t max_shard_bytes = 1 + chance.below(40);
    std::vector<PlannedFile> files = plan_safetensors(tensors, max_shard_bytes, "test");
    if (files.size() == 1) continue;
    ++sharded;
    const ShardIndex index = read_shard_index(*planned_bytes("index", files.back().content));
    files.pop_back();
    std::vector<Checkpoint> shards;
    for (const PlannedFile& file : files) {
      ASSERT_EQ(file.name, index.shards.at(shards.size())) << seed;
      shards.push_back({.tensors = read_safetensors(planned_bytes(file.name, file.content))});
      const std::uint64_t data_bytes = file.content.size - file.content.header.size();
      ASSERT_TRUE(data_bytes <= max_shard_bytes || shards.back().tensors.size() == 1) << seed;
    }
    const Checkpoint joined = join_shards(index, shards);
    ASSERT_EQ(stored_by_name(joined.tensors), stored_by_name(tensors)) << seed;
    ASSERT_TRUE(joined.consumed.empty() && index.shard_of.size() == tensors.size()) << seed;
  }
  EXPECT_GT(sharded, 30);
}

TEST(SafetensorsProperty, AStreamedFileEqualsOneComputedAtOnce) {
  const TemporaryFolder folder;
  for (unsigned seed = 0; seed < 12; ++seed) {
    Chance chance{seed};
    std::vector<NamedTensor> tensors = any_tensors(chance);
    // Many chunks, of rows that are short or longer than a chunk.
    const std::size_t columns = 1 + chance.below(seed % 2 == 0 ? 999 : 400'000);
    const Shape shape{400'000 / columns, columns};
    const SharedBytes values = bytes_in_memory("values", chance.bytes(shape[0] * columns));
    tensors.push_back({"large", stored_tensor(values, 0, DType::u8, shape)});
    const FilePlan plan = plan_safetensors(tensors, UINT64_MAX, "test").at(0).content;
    File out{folder.path() / std::to_string(seed), File::Mode::create};
    Progress progress{"test", plan.size, Progress::Unit::bytes};
    write_planned_file(plan, out, 1 + chance.below(4), progress);
    ASSERT_TRUE(read_all(*open_file(out.path())) == read_all(*planned_bytes("file", plan))) << seed;
    ASSERT_TRUE(stored_by_name(read_safetensors(open_file(out.path()))) == stored_by_name(tensors)) << seed;
  }
}

GgufValue any_gguf_value(Chance& chance) {
  const auto number = static_cast<std::int32_t>(chance.below(INT32_MAX));
  const GgufValue values[] = {number % 2 == 0,
                              std::int64_t{number},
                              double{static_cast<float>(number) / 7},
                              chance.text(9),
                              std::vector<std::int32_t>(chance.below(4), -number),
                              std::vector<float>(chance.below(4), static_cast<float>(number)),
                              StringList{chance.text(3), chance.text(3)}};
  return chance.one_of(values);
}

TEST(GgufProperty, AHeaderIsReadBack) {
  constexpr DType dtypes[] = {DType::f32, DType::bf16, DType::q8_0, DType::q4_k, DType::q6_k};
  const auto fields = [](const GgufTensor& one) {
    return std::tie(one.name, one.type.id, one.shape, one.offset, one.bytes);
  };
  for (unsigned seed = 0; seed < 100; ++seed) {
    Chance chance{seed};
    GgufHeader header;
    for (std::size_t count = chance.below(9); count > 0; --count)
      header.metadata[chance.text(4)] = any_gguf_value(chance);
    std::uint64_t data_bytes = 0;
    for (std::size_t count = chance.below(5); count > 0; --count) {
      const DType dtype = chance.one_of(dtypes);
      Shape shape(1 + chance.below(4));
      for (std::size_t& size : shape) size = 1 + chance.below(3);
      shape.back() *= info(dtype).block_values;
      header.tensors.push_back(
          {std::to_string(count), ggml_type(dtype), shape, data_bytes, checked_bytes(dtype, shape)});
      data_bytes = round_up(data_bytes + header.tensors.back().bytes, gguf_default_alignment);
    }
    const std::string encoded = encode_gguf_header(header);
    const GgufHeader read_back = read_gguf_header(*bytes_in_memory("file", encoded + std::string(data_bytes, '\0')));
    ASSERT_TRUE(read_back.metadata == header.metadata) << seed;
    ASSERT_TRUE(std::ranges::equal(read_back.tensors, header.tensors, {}, fields, fields)) << seed;
    ASSERT_EQ(read_back.data_start, encoded.size()) << seed;
  }
}

}  // namespace
}  // namespace slipway
