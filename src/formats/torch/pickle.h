#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/torch/byte_cursor.h"

namespace slipway {

/// A Python value, as far as it can be known without running anything. Values can be shared and can form cycles, so
/// code that walks them must bound its own work.
struct PickleValue {
  enum class Type : std::uint8_t {
    none,
    integer,      ///< In `number`. Also a bool.
    big_integer,  ///< Beyond 64 bits, with its spelling in `text`.
    text,
    opaque,      ///< A float, bytes or a very long string. Its content is not kept.
    sequence,    ///< A tuple, list, set or torch.Size, in `items`.
    dict,        ///< Keys and values alternate in `items`.
    global,      ///< "module.name", in `text`.
    call,        ///< What `callable(*arguments)` would return. Turns into a dict or a sequence once it is given items.
    persistent,  ///< A reference to something outside the pickle, with its id in `arguments`.
  };

  Type type = Type::none;
  std::int64_t number = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
  const PickleValue* callable = nullptr;
  const PickleValue* arguments = nullptr;
  const PickleValue* state = nullptr;  ///< An object's attributes.

  bool is(Type wanted) const { return type == wanted; }
  bool is_text(std::string_view wanted) const { return is(Type::text) && text == wanted; }

  /// The global that this is a call of, or empty.
  std::string_view called() const;

  /// The value under a text key, or None if there is no such key or this is no dict. Takes linear time.
  const PickleValue& operator[](std::string_view key) const;

  /// These throw bad_input, calling the value `what`, if it is of another type.
  std::uint64_t as_count(std::string_view what) const;
  std::vector<std::size_t> as_counts(std::string_view what) const;
  std::string_view as_text(std::string_view what) const;
  const std::vector<const PickleValue*>& as_sequence(std::string_view what) const;
  std::vector<std::pair<std::string_view, const PickleValue*>> as_entries(std::string_view what) const;

  /// For messages: "a list", "an object of argparse.Namespace".
  std::string description() const;
};

/// Owns the values of one pickle side by side, so neither depth nor cycles matter when it is destroyed.
struct Pickle {
  const PickleValue* root = nullptr;
  std::vector<const PickleValue*> persistent_ids;
  std::set<std::string_view> globals;

  std::deque<PickleValue> values;
  std::deque<std::string> texts;

  Pickle() = default;
  Pickle(Pickle&&) = default;  // NOLINT(performance-noexcept-move-constructor): a deque's is not noexcept
  Pickle& operator=(Pickle&&) = default;
};

/// Reads one pickle of protocol 0 to 5 and leaves the cursor after it. Imports and calls are only recorded. Throws
/// bad_input if it is malformed, or needs more steps or memory than any checkpoint does.
Pickle read_pickle(ByteCursor& input);

}  // namespace slipway
