#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// Numbers texts from 0 as they first come. Its three arrays stay in the cache, where std::unordered_map's nodes took a
/// third of the time to read a file of battles.
class TextIndex {
 public:
  std::size_t size() const { return starts_.size() - 1; }
  std::string_view text(std::size_t number) const {
    return {texts_.data() + starts_[number], starts_[number + 1] - starts_[number]};
  }

  std::size_t number_of(std::string_view wanted) {
    std::uint32_t& slot = slot_for(wanted);
    if (slot != 0) return slot - 1;
    texts_ += wanted;
    starts_.push_back(texts_.size());
    slot = size();
    if (size() * 8 > slots_.size()) {
      slots_.assign(slots_.size() * 2, 0);
      for (std::size_t number = 0; number < size(); ++number) slot_for(text(number)) = number + 1;
    }
    return size() - 1;
  }

 private:
  static std::uint64_t hash_of(std::string_view bytes) {
    std::uint64_t hash = bytes.size();
    const auto mix = [&hash](std::uint64_t word) {
      hash = (hash ^ word) * 0x9E37'79B9'7F4A'7C15;
      hash ^= hash >> 32U;
    };
    std::uint64_t word = 0;
    if (bytes.size() < sizeof word) {
      for (const unsigned char letter : bytes) word = word << 8U | letter;
    } else {
      for (std::size_t at = 0; at + sizeof word < bytes.size(); at += sizeof word) {
        std::memcpy(&word, bytes.data() + at, sizeof word);
        mix(word);
      }
      std::memcpy(&word, bytes.data() + bytes.size() - sizeof word, sizeof word);
    }
    mix(word);
    mix(0);
    return hash;
  }

  std::uint32_t& slot_for(std::string_view wanted) {
    for (std::size_t at = hash_of(wanted);; ++at) {
      std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || text(slot - 1) == wanted) return slot;
    }
  }

  std::string texts_;
  std::vector<std::size_t> starts_{0};
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(64);  ///< A text's number plus 1, or 0.
};

}  // namespace slipway
