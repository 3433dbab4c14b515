#include <array>
#include <ctime>

#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace slipway::jinja {
namespace {

/// The limit of Jinja's sandbox.
constexpr std::size_t max_range_length = 100'000;

Value range(const Arguments& arguments) {
  auto [start, stop, step] = arguments.bind({{"start"}, {"stop", nullptr}, {"step", 1}});
  if (stop.is(Type::none)) stop = std::exchange(start, 0);
  if (step.integer() == 0) fail("a range's step is zero");
  List numbers;
  for (std::int64_t number = start.integer(); step.integer() > 0 ? number < stop.integer() : number > stop.integer();) {
    if (numbers.size() == max_range_length) fail("a range has more than {} items", format_count(max_range_length));
    numbers.emplace_back(number);
    if (__builtin_add_overflow(number, step.integer(), &number)) break;
  }
  return {std::move(numbers), Type::view};
}

Dict collect_members(const Arguments& arguments) {
  const auto [initial] = Arguments{arguments.positional}.bind({{"mapping", Dict{}}});
  Dict members;
  if (initial.is(Type::dict)) {
    members = initial.members();
  } else {
    for (const Value& pair : initial.iterate()) {
      if (pair.items().size() != 2) fail("a dict is made from pairs, not from {} items", pair.items().size());
      set_member(members, pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [key, value] : arguments.named) set_member(members, key, value);
  return members;
}

Value raise_exception(const Arguments& arguments) {
  fail("the template refuses the conversation: {:.1000}", to_text(arguments.only("message")).bytes());
}

Value strftime_now(const Arguments& arguments) {
  const Value format = arguments.only("format");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::array<char, 1024> buffer{};
  spend(buffer.size());
  const std::size_t size = std::strftime(buffer.data(), buffer.size(), std::string{format.bytes()}.c_str(), &local);
  if (size == 0 && format.truthy()) fail("strftime_now gives nothing, or more than {} bytes", buffer.size());
  return Text{{buffer.data(), size}, format.text().has_literal()};
}

}  // namespace

Dict global_functions(Namespaces& namespaces) {
  Dict globals;
  const auto add = [&](const char* name, Function function) { globals.emplace_back(name, Value{std::move(function)}); };
  add("range", range);
  add("raise_exception", raise_exception);
  add("strftime_now", strftime_now);
  add("dict", [](const Arguments& arguments) -> Value { return collect_members(arguments); });
  add("namespace", [&namespaces](const Arguments& arguments) {
    return Value::name_space(namespaces.emplace_back(collect_members(arguments)));
  });
  for (const char* name : {"cycler", "joiner", "lipsum"}) {
    add(name, [name](const Arguments&) -> Value { fail("the function '{}' is not supported", name); });
  }
  return globals;
}

}  // namespace slipway::jinja
