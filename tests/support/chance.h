#pragma once

#include <cstddef>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace slipway {

/// The random choices of a property test, which a seed fixes on every machine.
class Chance {
 public:
  explicit Chance(unsigned seed) : engine_{seed} {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }

  template <typename Choices>
  auto one_of(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  std::string bytes(std::size_t size) {
    std::string made(size, '\0');
    for (char& byte : made) byte = static_cast<char>(engine_());
    return made;
  }

  /// UTF-8 of up to `most_parts` parts, which are what one format or another must escape.
  std::string text(std::size_t most_parts) {
    constexpr std::string_view parts[] = {"a", "b", "ab", " ",  "  ", "1",  ",", "\"", "'",  "\\",
                                          "{", "}", "=",  "\n", "\r", "\t", "é", "日", "😀", {"\0", 1}};
    std::string made;
    for (std::size_t count = below(most_parts + 1); count > 0; --count) made += one_of(parts);
    return made;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace slipway
