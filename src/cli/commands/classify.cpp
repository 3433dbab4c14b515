#include <nlohmann/json.hpp>

#include <string>

#include "chat/classifier.h"
#include "cli/command.h"
#include "cli/json_lines.h"
#include "convert/source.h"

namespace slipway {
namespace {

struct ClassifyFlags {
  std::string source;
  std::size_t threads = 1;
};

int run(const ClassifyFlags& flags) {
  Classifier classifier{open_checkpoint(flags.source), flags.threads};
  answer_json_lines([&](const Field& line) -> Json {
    return {{"labels", classifier.labels()},
            {"logits", classifier.logits(line["text"].text())},
            {"multi_label", classifier.is_multi_label()}};
  });
  return 0;
}

}  // namespace

void define_classify(Command& command) {
  auto& flags = command.state<ClassifyFlags>();
  command.summary = "Print a classifier's logits for the text on each JSON line of standard input";
  command.add("SOURCE", &flags.source, "A sequence classifier");
  command.add_threads(flags.threads);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
