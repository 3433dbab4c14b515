#include "release/kubectl.h"

#include <ranges>

#include "base/error.h"
#include "base/program_call.h"
#include "base/progress.h"
#include "base/quoting.h"

namespace slipway {
namespace {

/// Kept here, since --request-timeout makes kubectl ignore the login of the pod that it runs in.
constexpr double kubectl_limit_s = 60;

}  // namespace

std::string kubectl_complaint(std::string_view errors) {
  std::string complaint;
  for (const auto range : std::views::split(errors, '\n')) {
    const std::string_view line{range};
    // As in "E0102 03:04:05.678901 ...".
    const bool is_log = line.find_first_not_of("0123456789", 1) == 5 && std::string_view{"IWE"}.contains(line.front());
    if (line.empty() || is_log || line.starts_with("Warning:")) continue;
    if (!complaint.empty()) complaint += ' ';
    complaint += line;
  }
  if (errors.empty()) return "it failed and gave no reason";
  return one_line(complaint.empty() ? errors : complaint, 1000);
}

std::string run_kubectl(const KubectlCall& call) {
  std::vector<std::string> words{"kubectl"};
  words.insert(words.end(), call.arguments.begin(), call.arguments.end());
  if (call.name_space) words.push_back("--namespace=" + *call.name_space);
  const Stopwatch waited;
  const auto while_waiting = [&] {
    if (call.throw_if_cancelled) call.throw_if_cancelled();
    if (waited.seconds() <= kubectl_limit_s) return;
    throw Error{Kind::environment, "kubectl {}: no answer in {} s", call.arguments.front(), kubectl_limit_s};
  };
  auto result = call_program({.command = std::move(words), .input = call.input, .while_waiting = while_waiting});
  if (!result) throw Error{Kind::environment, "--deployer kserve needs kubectl, which is not on PATH"};
  if (result->succeeded) return std::move(result->output);
  throw Error{Kind::environment, "kubectl {}: {}", call.arguments.front(), kubectl_complaint(result->errors)};
}

}  // namespace slipway
