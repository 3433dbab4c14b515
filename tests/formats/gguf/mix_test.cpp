#include "formats/gguf/mix.h"

#include <gtest/gtest.h>

#include <vector>

namespace slipway {
namespace {

TEST(GgufMix, GivesSharedValuesOfAVeryDeepModelFiveBits) {
  const Tensor matrix = tensor_from_values(std::vector<float>(256), {1, 256});
  const auto type_of = [&](Role role, std::size_t layer, std::size_t layers, std::size_t kv_heads) {
    const Model model{.spec = {.layers = layers, .heads = 64, .kv_heads = kv_heads}};
    return choose_gguf_type(model, {"", matrix, {{role, layer}}}, DType::q4_k).dtype;
  };
  EXPECT_EQ(type_of(Role::value, 10, 80, 8), DType::q5_k);
  EXPECT_EQ(type_of(Role::value, 12, 80, 8), DType::q6_k);
  EXPECT_EQ(type_of(Role::value, 10, 80, 64), DType::q4_k);
  EXPECT_EQ(type_of(Role::value, 10, 81, 8), DType::q4_k);
  EXPECT_EQ(type_of(Role::mlp_down, 10, 80, 8), DType::q4_k);
}

}  // namespace
}  // namespace slipway
