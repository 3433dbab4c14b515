#include "store/git_program.h"

#include <csignal>
#include <ranges>
#include <utility>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/quoting.h"
#include "base/subprocess.h"

namespace slipway {
namespace {

/// A Subprocess has no stdin and shares our stderr, so a shell gives it files for both. No argument is expanded.
constexpr std::string_view git_launcher =
    "unset GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_NAMESPACE\n"
    "if [ -n \"$SLIPWAY_GIT_INDEX\" ]; then export GIT_INDEX_FILE=\"$SLIPWAY_GIT_INDEX\"; fi\n"
    "exec <\"$0/in\" >\"$0/out\" 2>\"$0/err\"\n"
    "exec git \"$@\"";
constexpr int no_such_program = 127;

std::string without_line_break(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

Git::Git(std::filesystem::path folder)
    : folder_{std::move(folder)},
      scratch_{absolute(std::filesystem::temp_directory_path()), std::filesystem::perms::owner_all} {}

std::optional<std::string> Git::try_run(const std::vector<std::string>& arguments, const GitInput& input) {
  File in{scratch() / "in", File::Mode::update};
  in.truncate(0);
  in.write_at(0, std::as_bytes(std::span{input.text}));
  std::vector<std::string> command{"/bin/sh", "-c", std::string{git_launcher}, scratch(), "-C", folder_};
  command.insert(command.end(), arguments.begin(), arguments.end());
  // Under SIGKILL, git would leave its lock files to stop every later command.
  Subprocess process{command, {{"SLIPWAY_GIT_INDEX", input.index}}, Subprocess::Errors::to_stderr, SIGTERM};
  std::optional<ProcessEnd> end;
  while (!(end = process.wait(0.1))) throw_if_interrupted();
  if (end->status == no_such_program) throw Error{Kind::environment, "there is no `git` on PATH; install Git"};
  if (end->status != 0 || end->signal != 0) return std::nullopt;
  return read_all(*open_file(scratch() / "out"));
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

std::string Git::complaint() const {
  return one_line(without_line_break(read_all(*open_file(scratch() / "err"))), 600);
}

std::vector<std::string> git_records(const std::string& output) {
  std::vector<std::string> records;
  for (const auto record : std::views::split(output, '\0')) records.emplace_back(record.begin(), record.end());
  if (!records.empty()) records.pop_back();
  return records;
}

}  // namespace slipway
