#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"

namespace slipway {

/// For EXPECT_TRUE: `action` throws an Error of this kind whose message contains `words`.
template <typename Action>
testing::AssertionResult fails_with(Kind kind, std::string_view words, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view{error.what()}.contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "got kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace slipway
