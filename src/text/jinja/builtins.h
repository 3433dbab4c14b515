#pragma once

#include <list>
#include <optional>

#include "text/jinja/arguments.h"

namespace slipway::jinja {

/// `subject | name(arguments)` and `subject is name(arguments)`. Both throw for a name that is not supported.
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments);

/// The filters that walk over a sequence. Null for any other name.
const Builtin<Value>* find_sequence_filter(std::string_view name);

/// A method bound to `subject`, or a field of a loop.
std::optional<Value> find_attribute(const Value& subject, std::string_view name);

/// Owns the members of every namespace that one rendering makes.
using Namespaces = std::list<Dict, Metered<Dict>>;

/// Jinja's global functions, and those that transformers adds.
Dict global_functions(Namespaces& namespaces);

}  // namespace slipway::jinja
