#pragma once

#include <compare>

#include "text/jinja/value.h"

namespace slipway::jinja {

/// `symbol` is one of + - * / // % ** and ~. Integers have 64 bits, and an overflow is an error.
Value calculate(std::string_view symbol, const Value& left, const Value& right);

/// `symbol` is one of == != < <= > >=, "in" and "not in".
bool compare(std::string_view symbol, const Value& left, const Value& right);

/// `items` in the order of their `keys`. Equal keys keep their order.
List sorted(const List& items, const List& keys, bool descending);

/// A dict's members as tuples of a key and a value.
List member_pairs(const Value& dict);

/// `subject.name` prefers a method and `subject[key]` an element, but each falls back on the other. Both give an
/// undefined value for what is not there, and throw only if `subject` itself is undefined.
Value get_attribute(const Value& subject, const Value& name);
Value get_item(const Value& subject, const Value& key);

/// `subject[start:stop:step]`, where a bound that was left out is none.
Value get_slice(const Value& subject, const Value& start, const Value& stop, const Value& step);

}  // namespace slipway::jinja
