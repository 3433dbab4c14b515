#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "release/submission.h"

namespace slipway {

/// Reads an object that a person wrote. A wrong field is noted and read as absent, so that all are reported at once.
/// Names match in any letter case, and a null is a field left out.
class Form {
 public:
  /// Both references must outlive it. `path` is the object's own field name.
  Form(const Json& object, std::string path, std::vector<FieldProblem>& problems);

  /// A number counts, as its digits.
  std::optional<std::string> text(std::string_view name);
  /// A list, or one text by itself.
  std::optional<std::vector<std::string>> texts(std::string_view name);
  std::optional<bool> flag(std::string_view name);
  std::optional<double> number(std::string_view name, double lowest, double highest);
  std::optional<std::int64_t> integer(std::string_view name, std::int64_t lowest, std::int64_t highest);

  /// If the field is given, calls `read` with it and then notes its unknown fields.
  void section(std::string_view name, const std::function<void(Form&)>& read);

  /// As they were written.
  std::vector<std::string> names() const;
  bool has(std::string_view name) { return find(name) != nullptr; }

  void complain(std::string_view name, std::string message);
  /// Notes what `check` throws as the field's problem.
  void attempt(std::string_view name, const std::function<void()>& check);

  /// Notes each field that nothing has asked for, with the nearest name that something has.
  void complain_of_unknown_fields();

 private:
  const Json* find(std::string_view name);
  std::string path_of(std::string_view name) const;
  std::nullopt_t must_be(std::string_view name, std::string_view expected, const Json& value);

  const Json& object_;
  std::string path_;
  std::vector<FieldProblem>& problems_;
  std::vector<std::string> asked_;
};

}  // namespace slipway
