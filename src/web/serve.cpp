#include "web/serve.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <utility>
#include <variant>

#include "base/error_context.h"
#include "base/progress.h"
#include "chat/reward_model.h"
#include "convert/source.h"
#include "web/http_server.h"
#include "web/model_routes.h"

namespace slipway {
namespace {

Rewards load_rewards(const ServeOptions& options) {
  if (!options.reward) return {};
  const auto model = within("the reward model", [&] {
    return std::make_shared<RewardModel>(open_checkpoint(*options.reward), options.chat,
                                         options.engine.scheduler.threads);
  });
  return [model](const Prompt& prompt, std::span<const std::string> candidates) {
    return std::visit([&](const auto& subject) { return model->score(subject, candidates); }, prompt.subject);
  };
}

Checkpoint open_served_model(const ServeOptions& options) {
  if (!options.engine.is_url()) return open_source(options.source, options.source_options);
  return within("with --engine URL, MODEL gives the tokenizer of the engine's model",
                [&] { return open_checkpoint(options.source, Fetch::side_files); });
}

void log_settings(const ServeOptions& options, const PromptBuilder& prompts) {
  if (!options.chat.formatter && !prompts.has_template()) {
    log_info("It has no chat template, so chats are written as a plain transcript");
  }
  if (!options.reward && options.chat.generation.best_of > 1U) {
    log_info("With no reward model, best_of ranks by mean log-probability, which is a weak guide");
  }
}

}  // namespace

void check_options(const ServeOptions& options) {
  if (std::ranges::any_of(options.name, [](unsigned char character) { return std::iscntrl(character) != 0; })) {
    throw Error{Kind::bad_input, "the model's name has a control character; give another with --name"};
  }
  if (options.api_key.empty() && !is_loopback(options.host)) {
    throw Error{Kind::bad_input,
                "other machines can reach {}, so it needs a key; set SLIPWAY_API_KEY or give --api-key", options.host};
  }
  if (!std::ranges::all_of(options.api_key, [](char character) { return character > ' ' && character <= '~'; })) {
    throw Error{Kind::bad_input, "the API key must be printable ASCII with no space or line break"};
  }
  check_engine_choice(options.engine);
  const SourceOptions& source = options.source_options;
  if (options.engine.name != "builtin" && (source.lora || !source.average.empty())) {
    throw Error{
        Kind::bad_input,
        "only the built-in engine merges 'lora' and 'average' as it loads; run `slipway convert` and serve its OUT"};
  }
}

void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& on_ready) {
  check_options(options);
  Listener listener{options.host, options.port};
  HttpServer server{listener};

  const Stopwatch loading;
  const Checkpoint checkpoint = open_served_model(options);
  const PromptBuilder prompts{checkpoint, options.chat.formatter};
  Rewards rewards = load_rewards(options);
  const std::unique_ptr<Generator> generator =
      start_engine(options.engine, checkpoint, prompts.tokenizer(), std::array{options.name, options.source});
  log_info("Loaded {} in {:.1f} s, with a context of {} tokens", options.name, loading.seconds(),
           format_count(generator->context_length()));
  log_settings(options, prompts);

  ModelRoutes routes{{.name = options.name,
                      .prompts = prompts,
                      .generator = *generator,
                      .remote = dynamic_cast<RemoteGenerator*>(generator.get()),
                      .defaults = options.chat.generation,
                      .rewards = std::move(rewards),
                      .reports_cached_tokens = options.reports_cached_tokens},
                     options.api_key,
                     options.engine.scheduler.max_waiting_requests};
  server.run([&](const HttpRequest& request) { return routes.answer(request); }, [&] { on_ready(listener.url()); },
             options.drain_timeout);
}

}  // namespace slipway
