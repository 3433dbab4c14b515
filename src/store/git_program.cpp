#include "store/git_program.h"

#include <csignal>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/program_call.h"
#include "base/quoting.h"

namespace slipway {
namespace {

constexpr const char* repository_variables[] = {"GIT_DIR",        "GIT_WORK_TREE",        "GIT_COMMON_DIR",
                                                "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"};

std::string without_line_break(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

Git::Git(std::filesystem::path folder)
    : folder_{std::move(folder)},
      scratch_{absolute(std::filesystem::temp_directory_path()), std::filesystem::perms::owner_all} {}

std::optional<std::string> Git::try_run(const std::vector<std::string>& arguments, const GitInput& input) {
  // Under SIGKILL, git would leave its lock files to stop every later command.
  ProgramCall call{.command = {"git", "-C", folder_},
                   .input = input.text,
                   .while_waiting = throw_if_interrupted,
                   .ending_signal = SIGTERM};
  call.command.insert(call.command.end(), arguments.begin(), arguments.end());
  for (const char* name : repository_variables) call.variables[name] = std::nullopt;
  if (!input.index.empty()) call.variables["GIT_INDEX_FILE"] = input.index.string();
  std::optional<ProgramResult> result = call_program(call);
  if (!result) throw Error{Kind::environment, "there is no `git` on PATH; install Git"};
  complaint_ = one_line(without_line_break(std::move(result->errors)), 600);
  if (!result->succeeded) return std::nullopt;
  return std::move(result->output);
}

std::string Git::run(const std::vector<std::string>& arguments, const GitInput& input) {
  if (auto output = try_run(arguments, input)) return *std::move(output);
  throw Error{Kind::environment, "git failed: {}", complaint()};
}

std::string Git::line(const std::vector<std::string>& arguments, const GitInput& input) {
  return without_line_break(run(arguments, input));
}

std::optional<std::string> Git::ask(const std::vector<std::string>& arguments) {
  return try_run(arguments, {}).transform(without_line_break);
}

std::vector<std::string> git_records(const std::string& output) {
  std::vector<std::string> records;
  for (const auto record : std::views::split(output, '\0')) records.emplace_back(record.begin(), record.end());
  if (!records.empty()) records.pop_back();
  return records;
}

}  // namespace slipway
