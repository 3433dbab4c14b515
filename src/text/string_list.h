#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// Many short strings in one buffer, which may hold up to 4 GiB. A view of one lasts until the list changes.
class StringList {
 public:
  StringList() = default;
  StringList(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) push_back(text);
  }

  std::size_t size() const { return places_.size(); }
  bool empty() const { return places_.empty(); }
  std::string_view operator[](std::size_t index) const { return text_at(places_[index]); }

  auto items() const {
    return places_ | std::views::transform([this](Place place) { return text_at(place); });
  }

  /// At least the sum of the strings' sizes.
  std::size_t bytes() const { return bytes_.size(); }

  void reserve(std::size_t count, std::size_t total_bytes) {
    places_.reserve(count);
    bytes_.reserve(total_bytes);
  }

  /// New strings are empty.
  void resize(std::size_t count) { places_.resize(count); }

  void push_back(std::string_view text) { places_.push_back(store(text)); }
  void set(std::size_t index, std::string_view text) { places_[index] = store(text); }

  /// Lengthens the string that the last call of push_back() added.
  void extend_last(std::string_view text) { places_.back().size += store(text).size; }

  bool operator==(const StringList& other) const { return std::ranges::equal(items(), other.items()); }

 private:
  struct Place {
    std::uint32_t offset;
    std::uint32_t size;
  };

  std::string_view text_at(Place place) const { return {bytes_.data() + place.offset, place.size}; }

  Place store(std::string_view text) {
    const Place place{static_cast<std::uint32_t>(bytes_.size()), static_cast<std::uint32_t>(text.size())};
    bytes_ += text;
    return place;
  }

  std::string bytes_;
  std::vector<Place> places_;
};

}  // namespace slipway
