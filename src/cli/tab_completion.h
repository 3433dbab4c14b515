#pragma once

#include <span>
#include <string>

namespace slipway {

/// What the shells' scripts in assets/ get from `slipway __complete WORD...`, where the last word is the one being
/// typed. It is a line for each word that could be meant, with any description after a tab, or else the line ":files".
std::string complete_words(std::span<const std::string> words);

}  // namespace slipway
