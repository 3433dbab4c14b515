#include "text/jinja/value.h"

#include <algorithm>

namespace slipway::jinja {
namespace {

template <typename T>
std::shared_ptr<void> share(T object) {
  return std::allocate_shared<T>(Metered<T>{}, std::move(object));
}

bool equal_members(const Dict& left, const Dict& right) {
  return left.size() == right.size() && std::ranges::all_of(left, [&](const auto& member) {
           const Value* other = find_member(right, member.first);
           return other != nullptr && equal(member.second, *other);
         });
}

}  // namespace

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(const char* text) : Value{Text{text}} {}

Value::Value(Text text, Type type) : type_{type}, object_{share(std::move(text))} {}

Value::Value(List items, Type type) : type_{type} {
  for (const Value& item : items) contain(item);
  if (is(Type::generator)) std::ranges::reverse(items);  // Its next item is then the cheap one to remove.
  object_ = share(std::move(items));
}

Value::Value(Dict members) : type_{Type::dict} {
  for (const auto& [key, value] : members) {
    contain(key);
    contain(value);
  }
  object_ = share(std::move(members));
}

Value::Value(Loop loop) : type_{Type::loop} {
  contain(loop.items);
  object_ = share(std::move(loop));
}

Value::Value(Function function, const Value& captured) : type_{Type::function}, object_{share(std::move(function))} {
  contain(captured);
}

Value Value::undefined(const Value& name) {
  Value value;
  if (name.is_text()) value.object_ = name.object_;
  return value;
}

Value Value::name_space(Dict& members) {
  Value value;
  value.type_ = Type::name_space;
  value.object_ = {std::shared_ptr<void>{}, &members};
  return value;
}

void Value::contain(const Value& inner) {
  spend();
  if (inner.depth_ >= max_depth) fail("a value is nested deeper than {} levels", max_depth);
  depth_ = std::max(depth_, inner.depth_ + 1);
}

std::string_view Value::type_name() const {
  constexpr std::string_view names[] = {
      "an undefined value", "none",     "a boolean",   "an integer", "a float",
      "a string",           "a string", "a list",      "a tuple",    "a range or view",
      "a generator",        "a dict",   "a namespace", "a loop",     "a function",
  };
  return names[static_cast<std::size_t>(type_)];
}

void Value::reject(std::string_view wanted) const {
  if (is(Type::undefined) && object_) fail("'{:.80}' is undefined", static_cast<Text*>(object_.get())->bytes());
  fail("expected {}, not {}", wanted, type_name());
}

template <typename T>
const T& Value::object(bool matches, std::string_view wanted) const {
  if (!matches) reject(wanted);
  return *static_cast<const T*>(object_.get());
}

std::int64_t Value::integer() const {
  if (!is_whole()) reject("an integer");
  return integer_;
}

double Value::real() const {
  if (!is_number()) reject("a number");
  return is(Type::real) ? real_ : static_cast<double>(integer_);
}

const Text& Value::text() const { return object<Text>(is_text(), "a string"); }

const List& Value::items() const { return object<List>(has_items(), "a list"); }

const Dict& Value::members() const { return object<Dict>(is(Type::dict), "a dict"); }

Dict& Value::namespace_members() const {
  if (!is(Type::name_space)) reject("a namespace");
  return *static_cast<Dict*>(object_.get());
}

const Loop& Value::loop() const { return object<Loop>(is(Type::loop), "a loop"); }

const Function& Value::function() const { return object<Function>(is(Type::function), "a function"); }

bool Value::truthy() const {
  if (is(Type::undefined) || is(Type::none)) return false;
  if (is_number()) return real() != 0;
  if (is_text()) return !text().empty();
  return has_items() || is(Type::dict) ? length() != 0 : true;
}

std::size_t Value::length() const {
  if (is(Type::undefined)) return 0;
  if (is_text()) return count_characters(bytes());
  if (is(Type::dict)) return members().size();
  if (is(Type::loop)) return loop().items.length();
  return object<List>(has_items(), "something with a length").size();
}

List Value::iterate(std::size_t limit) const {
  List visited;
  if (is_text()) {
    for (std::size_t begin = 0; begin < text().size() && visited.size() < limit;) {
      const std::size_t end = character_at(bytes(), begin).end;
      visited.emplace_back(text().slice(begin, end));
      begin = end;
    }
  } else if (is(Type::dict)) {
    for (std::size_t i = 0; i < std::min(limit, members().size()); ++i) visited.push_back(members()[i].first);
  } else if (is(Type::generator)) {
    List& rest = *static_cast<List*>(object_.get());
    for (; !rest.empty() && visited.size() < limit; rest.pop_back()) visited.push_back(rest.back());
  } else if (!is(Type::undefined)) {
    const auto& all = object<List>(has_items(), "something to iterate over");
    visited.assign(all.begin(), all.begin() + std::min(limit, all.size()));
  }
  spend(visited.size());
  return visited;
}

bool Value::same_as(const Value& other) const {
  return type_ == other.type_ && !is(Type::undefined) && integer_ == other.integer_ && real_ == other.real_ &&
         object_ == other.object_;
}

bool equal(const Value& left, const Value& right) {
  spend();
  if (left.is_whole() && right.is_whole()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.real() == right.real();
  if (left.is_text() && right.is_text()) {
    if (left.text().size() == right.text().size()) spend_on_bytes(left.text().size());
    return left.bytes() == right.bytes();
  }
  if (left.type() != right.type()) return false;
  if (left.has_items()) return std::ranges::equal(left.items(), right.items(), equal);
  if (left.is(Type::dict)) return equal_members(left.members(), right.members());
  return left.is(Type::undefined) || left.same_as(right);
}

const Value* find_member(const Dict& members, const Value& key) {
  for (const auto& [name, value] : members) {
    if (equal(name, key)) return &value;
  }
  return nullptr;
}

void set_member(Dict& members, const Value& key, Value value) {
  const auto member = std::ranges::find_if(members, [&](const auto& other) { return equal(other.first, key); });
  if (member == members.end()) {
    members.emplace_back(key, std::move(value));
  } else {
    member->second = std::move(value);
  }
}

}  // namespace slipway::jinja
