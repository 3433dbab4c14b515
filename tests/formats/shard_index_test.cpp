#include "formats/shard_index.h"

#include "support/errors.h"

namespace slipway {
namespace {

using Names = std::vector<std::string>;

ShardIndex index_of(std::string text) { return read_shard_index(*bytes_in_memory("index", std::move(text))); }

Checkpoint shard_of(float value, const Names& names) {
  Checkpoint shard;
  for (const std::string& name : names) shard.tensors.push_back({name, tensor_from_values({&value, 1}, {1})});
  return shard;
}

TEST(ShardIndex, NamesEachShardOnceAndOnlyWithinItsFolder) {
  EXPECT_EQ(index_of(R"({"weight_map": {"x": "b", "y": "a", "z": "./b"}})").shards, (Names{"a", "b"}));
  for (const char* map : {"[]", "{}", R"({"x": 1})", R"({"x": ""})", R"({"x": "../a"})", R"({"x": "/a"})"}) {
    const std::string text = fmt::format(R"({{"weight_map": {}}})", map);
    EXPECT_TRUE(fails_with(Kind::bad_input, "'weight_map'", [&] { index_of(text); })) << map;
  }
}

TEST(ShardIndex, DecidesBetweenShardsAndAccountsForTheRest) {
  const ShardIndex index = index_of(R"({"weight_map": {"a": "two", "b": "one", "gone": "one"}})");
  std::vector shards{shard_of(1, {"a", "b"}), shard_of(2, {"a", "b", "unlisted"})};
  shards[0].tensors[1].same_as = "a";
  const Checkpoint joined = join_shards(index, shards);

  std::string found;
  for (const NamedTensor& named : joined.tensors) {
    found += fmt::format("{}={}{};", named.name, named.tensor.to_f32()[0], named.same_as);
  }
  EXPECT_EQ(found, "b=1;a=2;unlisted=2;");
  EXPECT_EQ(joined.consumed.size(), 2);
  EXPECT_EQ(absent_tensors(index, joined), Names{"gone"});
}

}  // namespace
}  // namespace slipway
