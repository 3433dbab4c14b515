#include "cli/program.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <span>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "cli/examples.h"
#include "cli/tab_completion.h"

namespace slipway {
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

std::function<int()> print_action(std::string text) {
  return [printed = std::move(text)] {
    print_text(printed);
    return 0;
  };
}

int report(Kind kind, const char* message) noexcept {
  for (const char* part : {"slipway: ", message, "\n"}) std::fputs(part, stderr);
  return exit_status(kind);
}

}  // namespace

std::function<int()> parse_command_line(const Commands& commands, std::vector<std::string> words) {
  if (!words.empty() && words.front() == "__complete") {
    return print_action(complete_words(std::span{words}.subspan(1)));
  }
  CLI::App app{"Takes a language model from a checkpoint to a proven, served release.", "slipway"};
  app.set_version_flag("--version", "slipway " SLIPWAY_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  // An example has to stay on one line to be copied.
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("`slipway COMMAND --help` has a command's flags and examples.");
  for (const auto& [name, command] : commands) {
    CLI::App& parser = *app.add_subcommand(name, command.summary);
    parser.footer(examples_text(name));
    for (const Command::Parameter& parameter : command.parameters()) {
      std::visit([&](auto* variable) { add_parameter(parser, parameter, *variable); }, parameter.variable);
    }
  }
  try {
    std::ranges::reverse(words);  // The parser takes them from the back.
    app.parse(words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return print_action(text.str());
  } catch (const CLI::ParseError& error) {
    const auto named = app.get_subcommands();
    throw Error{Kind::bad_input, "{}; see `slipway {}--help`", error.what(),
                named.empty() ? "" : named[0]->get_name() + " "};
  }
  if (!app.get_subcommands().empty()) return commands.at(app.get_subcommands()[0]->get_name()).action;
  return [help = app.help()] {
    std::fputs(help.c_str(), stderr);
    return exit_status(Kind::bad_input);
  };
}

int run_program(int argc, const char* const* argv) noexcept {
  try {
    catch_interrupts();
    const Commands commands = define_commands();
    return parse_command_line(commands, {argv + std::min(argc, 1), argv + argc})();
  } catch (const Error& error) {
    return report(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return report(Kind::environment, "out of memory");
  } catch (const std::exception& error) {
    return report(Kind::environment, error.what());
  }
}

}  // namespace slipway
