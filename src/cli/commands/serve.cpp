#include <nlohmann/json.hpp>

#include "base/byte_source.h"
#include "base/error_context.h"
#include "base/progress.h"
#include "cli/server_flags.h"
#include "release/receipt_check.h"
#include "release/submission.h"

namespace slipway {
namespace {

struct ServeFlags {
  std::optional<std::string> model;
  ServerFlags server;
  std::optional<std::string> config;
  std::optional<std::string> reward;
  std::optional<std::string> engine;
  std::optional<std::string> engine_model;
  std::optional<std::string> llama_server;
  std::vector<std::string> llama_arguments;
  std::optional<std::string> kv_cache;
  std::size_t max_queue = SchedulerOptions{}.max_waiting_requests;
  std::size_t drain_timeout_s = ServeOptions{}.drain_timeout.count();
  bool report_cached_tokens = false;
  bool check_receipt = false;
};

std::uint64_t kv_cache_bytes(const std::string& text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes == 0) throw Error{Kind::bad_input, "the size must be more than 0"};
  return bytes;
}

/// What a flag replaces is not looked for, so the file serves wherever it is copied.
Submission read_serve_config(const ServeFlags& flags) {
  if (!flags.config && !flags.model) {
    throw Error{Kind::bad_input, "MODEL is required, or a --config that names one; see `slipway serve --help`"};
  }
  if (!flags.config) return {};
  const std::string& config = *flags.config;
  const bool is_inline = config.starts_with('{');
  const std::string origin = is_inline ? "--config" : config;
  Json document = parse_submission_text(is_inline ? config : read_all(*open_file(config)), origin);
  if (document.is_object()) {
    if (flags.model) document.erase("model_repo");
    if (flags.reward) document.erase("reward_repo");
  }
  const std::filesystem::path base =
      is_inline ? std::filesystem::current_path() : std::filesystem::absolute(config).parent_path();
  return read_submission(document, origin, {.base = base, .needs_model = !flags.model});
}

ServeOptions read_serve_flags(const ServeFlags& flags) {
  const Submission config = read_serve_config(flags);
  ServerFlags server = flags.server;
  if (server.name.empty()) server.name = config.name;
  ServeOptions options = serve_options(flags.model.value_or(config.source), server);
  if (!flags.model) options.source_options = config.source_options;
  options.chat = config.chat;
  options.reward = flags.reward ? flags.reward : config.reward;
  if (config.reward == "default") {
    log_info("Only a platform has a default reward model; give one with --reward");
    options.reward.reset();
  }
  options.drain_timeout = std::chrono::seconds{flags.drain_timeout_s};
  options.reports_cached_tokens = flags.report_cached_tokens;

  EngineChoice& engine = options.engine;
  engine.name = flags.engine.value_or(config.engine.value_or(engine.name));
  engine.model_id = flags.engine_model;
  engine.llama_program = flags.llama_server;
  engine.llama_arguments = flags.llama_arguments;
  engine.scheduler.max_waiting_requests = flags.max_queue;
  if (flags.kv_cache) {
    engine.scheduler.kv_cache_bytes = within("--kv-cache", [&] { return kv_cache_bytes(*flags.kv_cache); });
  }
  return options;
}

int run(const ServeFlags& flags) {
  const ServeOptions options = read_serve_flags(flags);
  try {
    if (flags.check_receipt) check_against_receipt(options.source);
    if (flags.check_receipt && options.reward) check_against_receipt(*options.reward);
    serve(options, [&](const std::string& url) { print_text(fmt::format("Serving {} at {}\n", options.name, url)); });
  } catch (const Error& error) {
    // A signal is how a server is meant to end, even while it is loading.
    if (error.kind() != Kind::interrupted) throw;
  }
  return 0;
}

}  // namespace

void define_serve(Command& command) {
  auto& flags = command.state<ServeFlags>();
  command.summary = "Serve a model over OpenAI's protocol";
  command.add("MODEL", &flags.model, "A model folder, a weights file or a Hub name (default: the config's model_repo)");
  add_server_flags(command, flags.server);
  command.add("--config SUBMISSION", &flags.config,
              "A YAML or JSON file, or JSON itself, with generation defaults, formatters and a reward model");
  command.add("--reward SOURCE", &flags.reward, "A sequence classifier that ranks the candidates of best_of");
  command.add("--engine ENGINE", &flags.engine,
              "builtin (default), llama-server, or the URL of an OpenAI-compatible server");
  command.add("--engine-model ID", &flags.engine_model, "Which of the models at that URL to ask for");
  command.add("--llama-server PATH", &flags.llama_server,
              "The program to run (default: SLIPWAY_LLAMA_SERVER, or llama-server on PATH)");
  command.add("--llama-arg ARG", &flags.llama_arguments,
              "One more argument for it, as in --llama-arg=-ngl; repeatable");
  command.add("--kv-cache SIZE", &flags.kv_cache, "Memory for the KV cache (default: 2GiB, or one full context)");
  command.add("--max-queue N", &flags.max_queue, "Requests that may wait; further ones get 429", 1, 100'000);
  command.add("--drain-timeout SECONDS", &flags.drain_timeout_s, "How long running requests get after a signal", 0,
              86'400);
  command.add("--report-cached-tokens", &flags.report_cached_tokens,
              "Say in each reply's usage how much of its prompt was cached");
  command.add("--check-receipt", &flags.check_receipt,
              "Refuse a model or reward model whose files are not those of its slipway.json");
  command.action = [&flags] { return run(flags); };
}

}  // namespace slipway
