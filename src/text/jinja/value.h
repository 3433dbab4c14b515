#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "text/jinja/text.h"

namespace slipway::jinja {

class Value;
struct Arguments;
struct Loop;

using List = Vector<Value>;
/// In insertion order, with unique keys.
using Dict = Vector<std::pair<Value, Value>>;
using Function = std::function<Value(const Arguments&)>;

/// Python's types, as far as a template can tell them apart.
enum class Type {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  markup,  ///< A string that went through `safe` or `escape`.
  list,
  tuple,
  view,       ///< A range, or a dict's keys, values or items.
  generator,  ///< What `map` and `select` give: always true, without a length, and read only once.
  dict,
  name_space,
  loop,
  function,
};

/// Cheap to copy. Immutable, except for a namespace's members and a generator's position.
class Value {
 public:
  Value();
  Value(std::nullptr_t) : type_{Type::none} {}
  template <std::integral Number>
  Value(Number number)
      : type_{std::same_as<Number, bool> ? Type::boolean : Type::integer},
        integer_{static_cast<std::int64_t>(number)} {}
  explicit Value(double number) : type_{Type::real}, real_{number} {}
  /// The template's own text.
  Value(const char* text);
  Value(Text text, Type type = Type::string);
  Value(List items, Type type = Type::list);
  Value(Dict members);
  Value(Loop loop);
  /// `captured` is any value that the function keeps alive.
  explicit Value(Function function, const Value& captured = {});

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  /// `name` is what was looked up in vain, for error messages.
  static Value undefined(const Value& name);
  /// Namespaces can hold themselves, so values do not own them. `members` must outlive every use.
  static Value name_space(Dict& members);

  Type type() const { return type_; }
  std::string_view type_name() const;
  bool is(Type type) const { return type_ == type; }
  bool is_whole() const { return is(Type::boolean) || is(Type::integer); }
  bool is_number() const { return is_whole() || is(Type::real); }
  bool is_text() const { return is(Type::string) || is(Type::markup); }
  bool has_items() const { return is(Type::list) || is(Type::tuple) || is(Type::view); }

  /// Each of these throws if the value is of another type.
  std::int64_t integer() const;
  double real() const;
  const Text& text() const;
  std::string_view bytes() const { return text().bytes(); }
  const List& items() const;
  const Dict& members() const;
  Dict& namespace_members() const;
  const Loop& loop() const;
  const Function& function() const;

  bool truthy() const;
  std::size_t length() const;
  /// The first `limit` things that a `for` would visit.
  List iterate(std::size_t limit = SIZE_MAX) const;
  /// Python's `is`.
  bool same_as(const Value& other) const;

  /// Throws "expected `wanted`, not ...", or says what is undefined.
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  template <typename T>
  const T& object(bool matches, std::string_view wanted) const;
  void contain(const Value& inner);

  Type type_ = Type::undefined;
  std::uint32_t depth_ = 0;  ///< Bounded, so that comparing, printing and freeing can recurse.
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::shared_ptr<void> object_;
};

struct Loop {
  Value items;
  std::size_t index = 0;
};

/// Python's `==`.
bool equal(const Value& left, const Value& right);

/// Null if the key is not there.
const Value* find_member(const Dict& members, const Value& key);
void set_member(Dict& members, const Value& key, Value value);

}  // namespace slipway::jinja
