#pragma once

#include <string_view>

#include "base/error.h"

namespace slipway {

/// Returns what `action` returns. An Error that it throws gains "context: " in front.
template <typename Action>
auto within(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.kind() == Kind::interrupted) throw;
    throw error.within(context);
  }
}

}  // namespace slipway
