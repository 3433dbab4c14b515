#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

struct KubectlCall {
  std::vector<std::string> arguments;
  std::optional<std::string> name_space;  ///< Absent: the kubeconfig's.
  std::string input;                      ///< Its stdin, which unlike the arguments may hold a secret.
  /// Ends the call by throwing. Signals do not, so that a cancelled task can still clean up.
  std::function<void()> throw_if_cancelled;
};

/// Runs the kubectl on PATH and returns its stdout. Throws Kind::environment with its complaint, or after a minute.
std::string run_kubectl(const KubectlCall& call);

/// What kubectl wrote to stderr as one line, without its warnings and its library's log.
std::string kubectl_complaint(std::string_view errors);

}  // namespace slipway
