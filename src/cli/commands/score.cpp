#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <vector>

#include "chat/reward_model.h"
#include "cli/command.h"
#include "cli/json_lines.h"
#include "convert/source.h"
#include "release/submission.h"
#include "web/conversation_request.h"

namespace slipway {
namespace {

struct ScoreFlags {
  std::string source;
  std::optional<std::string> config;
  std::size_t threads = 1;
};

Json rewards_of_line(RewardModel& model, const Field& line) {
  std::vector<std::string> candidates;
  for (const Field& candidate : line["candidates"].items(max_best_of)) candidates.push_back(candidate.text());
  if (candidates.empty()) line["candidates"].must_be("a list of at least one string");
  const bool is_raw = line["prompt"] && !line["messages"];
  return {{"rewards", is_raw ? model.score(line["prompt"].text(), candidates)
                             : model.score(scene_of(read_conversation(line)), candidates)}};
}

int run(const ScoreFlags& flags) {
  const ChatSettings settings = flags.config ? read_submission_file(*flags.config, false).chat : ChatSettings{};
  RewardModel model{open_checkpoint(flags.source), settings, flags.threads};
  answer_json_lines([&](const Field& line) { return rewards_of_line(model, line); });
  return 0;
}

}  // namespace

void define_score(Command& command) {
  auto& flags = command.state<ScoreFlags>();
  command.summary = "Print a reward model's scores for the candidates on each JSON line of standard input";
  command.add("SOURCE", &flags.source, "A sequence classifier with one or two labels");
  command.add("--config SUBMISSION", &flags.config, "Take reward_formatter and reward_max_token_input from this file");
  command.add_threads(flags.threads);
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
