#pragma once

#include <string>
#include <vector>

namespace slipway {

struct Turn {
  bool from_bot = false;
  std::string message;
};

/// A conversation as a formatter sees it.
struct Scene {
  std::string bot_name = "Assistant";
  std::string user_name = "User";
  std::string memory;
  std::string prompt;
  std::vector<Turn> history;
};

}  // namespace slipway
