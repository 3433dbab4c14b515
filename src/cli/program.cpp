#include "cli/program.h"

#include <CLI/CLI.hpp>

#include <charconv>
#include <cmath>
#include <cstdio>
#include <list>

#include "base/error.h"
#include "base/interrupt.h"
#include "cli/command.h"

namespace slipway {

#include "cli/command_table.inc"

namespace {

template <typename T>
constexpr bool is_optional = requires(T value) { value.has_value(); };

/// Stricter than the parser's own conversions, which read "010" as octal and let "-1" wrap around.
void assign(const Command::Parameter& parameter, const std::string& name, const std::string& text, std::size_t& value) {
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || *end != '\0' || value < parameter.lowest || value > parameter.highest) {
    const std::string range = parameter.highest == SIZE_MAX ? "up" : fmt::format("to {}", parameter.highest);
    throw Error{Kind::bad_input, "{} must be a whole number from {} {}, not '{}'", name, parameter.lowest, range, text};
  }
}

void assign(const Command::Parameter& /*parameter*/, const std::string& name, const std::string& text, double& value) {
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || *end != '\0' || !std::isfinite(value) || value < 0) {
    throw Error{Kind::bad_input, "{} must be a number from 0 up, not '{}'", name, text};
  }
}

void assign(const Command::Parameter& /*parameter*/, const std::string& /*name*/, const std::string& text,
            std::string& value) {
  value = text;
}

template <typename T>
void add_parameter(CLI::App& app, const Command::Parameter& parameter, T& variable) {
  const std::size_t space = parameter.name.find(' ');
  const std::string name = parameter.name.substr(0, space);
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, bool>) {
    option = app.add_flag(name, variable, parameter.help);
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    option = app.add_option(name, variable, parameter.help)->allow_extra_args(false);
  } else {
    const auto store = [&parameter, &variable, name](const std::string& text) {
      if constexpr (is_optional<T>) {
        assign(parameter, name, text, variable.emplace());
      } else {
        assign(parameter, name, text, variable);
      }
    };
    option = app.add_option_function<std::string>(name, store, parameter.help);
    if constexpr (!is_optional<T>) {
      if (variable != T{}) option->default_str(fmt::format("{}", variable));
      if (!name.starts_with('-')) option->required();
    }
  }
  option->type_name(space == std::string::npos ? "" : parameter.name.substr(space + 1));
}

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app{"Takes a language model from a checkpoint to a proven, served release.", "slipway"};
  app.set_version_flag("--version", "slipway " SLIPWAY_VERSION);
  app.require_subcommand(0, 1);
  std::list<Command> commands;
  const Command* chosen = nullptr;
  for (const auto& [name, define] : command_table) {
    Command& command = commands.emplace_back();
    define(command);
    CLI::App& parser = *app.add_subcommand(name, command.summary);
    if (!command.example.empty()) parser.footer("Example: " + command.example);
    for (const Command::Parameter& parameter : command.parameters()) {
      std::visit([&](auto* variable) { add_parameter(parser, parameter, *variable); }, parameter.variable);
    }
    parser.callback([&] { chosen = &command; });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto named = app.get_subcommands();
    throw Error{Kind::bad_input, "{}; see `slipway {}--help`", error.what(),
                named.empty() ? "" : named[0]->get_name() + " "};
  }
  if (chosen != nullptr) return chosen->action();
  std::fputs(app.help().c_str(), stderr);
  return exit_status(Kind::bad_input);
}

int report(Kind kind, const char* message) noexcept {
  for (const char* part : {"slipway: ", message, "\n"}) std::fputs(part, stderr);
  return exit_status(kind);
}

}  // namespace

int run_program(int argc, const char* const* argv) noexcept {
  try {
    catch_interrupts();
    return parse_and_run(argc, argv);
  } catch (const Error& error) {
    return report(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return report(Kind::environment, "out of memory");
  } catch (const std::exception& error) {
    return report(Kind::environment, error.what());
  }
}

}  // namespace slipway
