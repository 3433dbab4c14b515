#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace slipway::tokenizer {

/// Finds a token by its spelling. It holds only ids, so `tokens` must outlive it and stay as it is.
class TokenIndex {
 public:
  /// Leaves out empty spellings. Of equal ones it keeps the first.
  explicit TokenIndex(std::span<const std::string> tokens) : tokens_{tokens}, slots_((2 * tokens.size()) + 1, vacant) {
    for (std::size_t id = 0; id < tokens.size(); ++id) {
      if (tokens[id].empty()) continue;
      Token& slot = slots_[slot_of(tokens[id])];
      if (slot == vacant) slot = static_cast<Token>(id);
    }
  }

  std::optional<Token> find(std::string_view spelling) const {
    const Token id = slots_[slot_of(spelling)];
    return id == vacant ? std::nullopt : std::optional{id};
  }

 private:
  static constexpr Token vacant = -1;

  std::size_t slot_of(std::string_view spelling) const {
    std::size_t slot = std::hash<std::string_view>{}(spelling) % slots_.size();
    while (slots_[slot] != vacant && tokens_[slots_[slot]] != spelling) {
      if (++slot == slots_.size()) slot = 0;
    }
    return slot;
  }

  std::span<const std::string> tokens_;
  std::vector<Token> slots_;
};

}  // namespace slipway::tokenizer
