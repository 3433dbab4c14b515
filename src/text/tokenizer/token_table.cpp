#include "text/tokenizer/token_table.h"

#include <bit>
#include <functional>
#include <utility>

#include "base/error.h"

namespace slipway::tokenizer {
namespace {

constexpr std::uint32_t id_bits = max_tokens - 1;

std::size_t hash_of(std::string_view spelling) { return std::hash<std::string_view>{}(spelling); }

/// Never zero.
std::uint32_t tag_of(std::size_t hash) { return (static_cast<std::uint32_t>(hash >> 32) & ~id_bits) | max_tokens; }

void require_few_enough(std::size_t size) {
  if (size > max_tokens) throw Error{Kind::bad_input, "the tokenizer has over {} tokens", format_count(max_tokens)};
}

}  // namespace

TokenTable::TokenTable(StringList spellings) : spellings_{std::move(spellings)} {
  require_few_enough(size());
  build_index();
}

std::optional<Token> TokenTable::find(std::string_view spelling) const {
  const std::uint32_t entry = slots_[slot_of(spelling, hash_of(spelling))];
  return entry == 0 ? std::nullopt : std::optional<Token>{entry & id_bits};
}

void TokenTable::add(Token id, std::string_view spelling) {
  require_few_enough(id + 1);
  if (std::cmp_greater_equal(id, size())) spellings_.resize(id + 1);
  spellings_.set(id, spelling);
  if (4 * (count_ + 1) > 3 * slots_.size()) {
    build_index();
  } else {
    index(id);
  }
}

void TokenTable::build_index() {
  slots_.assign(std::bit_ceil(size() + (size() / 2) + 2), 0);
  count_ = 0;
  for (Token id = 0; std::cmp_less(id, size()); ++id) index(id);
}

void TokenTable::index(Token id) {
  const std::string_view spelling = spellings_[id];
  if (spelling.empty()) return;
  ++count_;
  const std::size_t hash = hash_of(spelling);
  std::uint32_t& entry = slots_[slot_of(spelling, hash)];
  if (entry == 0) {
    entry = tag_of(hash) | id;
  } else if (!repeated_) {
    repeated_ = id;
  }
}

std::size_t TokenTable::slot_of(std::string_view spelling, std::size_t hash) const {
  const std::size_t last = slots_.size() - 1;
  for (std::size_t slot = hash & last;; slot = (slot + 1) & last) {
    const std::uint32_t entry = slots_[slot];
    if (entry == 0 || ((entry & ~id_bits) == tag_of(hash) && spellings_[entry & id_bits] == spelling)) return slot;
  }
}

}  // namespace slipway::tokenizer
