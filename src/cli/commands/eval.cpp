#include "jobs/eval.h"

#include <nlohmann/json.hpp>

#include "cli/source_flags.h"

namespace slipway {
namespace {

constexpr std::size_t max_scored_tokens = 10'000'000;

struct EvalFlags {
  std::string source;
  std::optional<std::string> text;
  EvalOptions options;
  bool json = false;
};

int run(EvalFlags flags) {
  flags.options.text = flags.text;
  const Evaluation evaluation = evaluate(flags.source, flags.options);
  if (flags.json) {
    print_json(evaluation_json(evaluation));
  } else {
    print_text(tabulate(evaluation));
  }
  return 0;
}

}  // namespace

void define_eval(Command& command) {
  auto& flags = command.state<EvalFlags>();
  command.summary = "Measure a model's perplexity, or rank the checkpoints of a run by it";
  command.add("SOURCE", &flags.source, "A model or a training run: a folder, a weights file or a Hub name");
  command.add("--text FILE", &flags.text, "A UTF-8 text that was not trained on; by default, a built-in one");
  command.add("--tokens N", &flags.options.tokens, "How many tokens to score, if the text has that many", 1,
              max_scored_tokens);
  add_source_flags(command, flags.options.source);
  command.add_threads(flags.options.threads);
  command.add_json(flags.json);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
