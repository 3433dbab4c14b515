#include "formats/gguf/types.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {
namespace {

constexpr GgmlType types[] = {
    {0, "f32", 1, 4},         {1, "f16", 1, 2},         {2, "q4_0", 32, 18},     {3, "q4_1", 32, 20},
    {6, "q5_0", 32, 22},      {7, "q5_1", 32, 24},      {8, "q8_0", 32, 34},     {10, "q2_k", 256, 84},
    {11, "q3_k", 256, 110},   {12, "q4_k", 256, 144},   {13, "q5_k", 256, 176},  {14, "q6_k", 256, 210},
    {15, "q8_k", 256, 292},   {16, "iq2_xxs", 256, 66}, {17, "iq2_xs", 256, 74}, {18, "iq3_xxs", 256, 98},
    {19, "iq1_s", 256, 50},   {20, "iq4_nl", 32, 18},   {21, "iq3_s", 256, 110}, {22, "iq2_s", 256, 82},
    {23, "iq4_xs", 256, 136}, {24, "i8", 1, 1},         {25, "i16", 1, 2},       {26, "i32", 1, 4},
    {27, "i64", 1, 8},        {28, "f64", 1, 8},        {29, "iq1_m", 256, 56},  {30, "bf16", 1, 2},
    {34, "tq1_0", 256, 54},   {35, "tq2_0", 256, 66},   {39, "mxfp4", 32, 17},
};

}  // namespace

const GgmlType& ggml_type(std::uint32_t id) {
  const auto* found = std::ranges::find(types, id, &GgmlType::id);
  if (found == std::end(types)) throw Error{Kind::bad_input, "has the unknown type number {}", id};
  return *found;
}

const GgmlType& ggml_type(DType dtype) {
  const auto* found = std::ranges::find(types, info(dtype).name, &GgmlType::name);
  if (found == std::end(types)) throw Error{Kind::bad_input, "GGUF cannot store {} values", dtype};
  return *found;
}

}  // namespace slipway
