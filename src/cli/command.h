#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"

namespace slipway {

/// Describes a command's flags. It keeps the parser's slow header out of the commands' files.
/// The variables given to it must live as long as the action, which is why commands keep them in state().
class Command {
 public:
  using Variable = std::variant<bool*, std::string*, std::size_t*, double*, std::optional<std::string>*,
                                std::optional<std::size_t>*, std::optional<double>*, std::vector<std::string>*>;

  struct Parameter {
    std::string name;  ///< "--port N" for an option, "--force" for a flag, "SOURCE" for a positional argument.
    Variable variable;
    std::string help;
    std::size_t lowest = 0;  ///< Bounds for whole numbers.
    std::size_t highest = SIZE_MAX;
  };

  /// A default-constructed T that lives as long as the command. Call it once.
  template <typename T>
  T& state() {
    auto made = std::make_shared<T>();
    state_ = made;
    return *made;
  }

  /// A positional argument is required unless its variable is optional. Help shows a variable's present value as the
  /// default.
  void add(std::string name, Variable variable, std::string help, std::size_t lowest = 0,
           std::size_t highest = SIZE_MAX);

  void add_json(bool& json);
  /// Sets `threads` to its default, the cores available.
  void add_threads(std::size_t& threads);

  const std::vector<Parameter>& parameters() const { return parameters_; }

  std::string summary;
  /// Returns the exit status, or throws an Error.
  std::function<int()> action;

 private:
  std::vector<Parameter> parameters_;
  std::shared_ptr<void> state_;
};

/// Results go to stdout, flushed. Both throw if it cannot be written.
void print_text(std::string_view text);
void print_json(const Json& document);

}  // namespace slipway
