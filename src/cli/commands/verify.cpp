#include "jobs/verify.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/source_flags.h"
#include "convert/artifact.h"

namespace slipway {
namespace {

constexpr std::size_t max_tokens = 10'000'000;

struct VerifyFlags {
  std::string source;
  SourceOptions source_options;
  std::string artifact;
  std::optional<std::string> text;
  std::size_t tokens = default_verified_tokens;
  VerifyOptions options;
  bool json = false;
};

int run(const VerifyFlags& flags) {
  VerifyOptions options = flags.options;
  options.text = flags.text;
  options.tokens = flags.tokens;
  check_options(options);
  const Checkpoint source = open_source(flags.source, flags.source_options);
  const Verification verification = verify(source, open_artifact(flags.artifact), options);
  if (flags.json) {
    print_json(verification_json(verification));
  } else {
    print_text(tabulate(verification));
  }
  // The cause also goes to stderr, for whoever sends the report to a file.
  if (!verification.passed) throw Error{Kind::check_failed, "{}: {}", flags.artifact, verification.failure};
  return 0;
}

}  // namespace

void define_verify(Command& command) {
  auto& flags = command.state<VerifyFlags>();
  command.summary = "Check that an artifact predicts what its source does";
  command.add("SOURCE", &flags.source, "The original: a model folder, a weights file or a Hub name");
  command.add("ARTIFACT", &flags.artifact, "What was made from it, in any of the same forms, or an ONNX folder");
  command.add("--text FILE", &flags.text, "A UTF-8 text to use in place of the built-in one");
  command.add("--tokens N", &flags.tokens, "How many tokens to compare, if the text has that many", 1, max_tokens);
  command.add("--max-kl X", &flags.options.max_kl, "The limit on mean KL divergence; by default, the artifact type's");
  add_source_flags(command, flags.source_options);
  command.add_threads(flags.options.threads);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
