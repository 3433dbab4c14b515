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

std::shared_ptr<RewardModel> load_reward_model(const ServeOptions& options) {
  if (!options.reward) return nullptr;
  return within("the reward model", [&] {
    return std::make_shared<RewardModel>(open_checkpoint(*options.reward), options.chat,
                                         options.engine.scheduler.threads);
  });
}

Rewards rewards_by(const std::shared_ptr<RewardModel>& model) {
  if (!model) return {};
  return [model](const Prompt& prompt, std::span<const std::string> candidates) {
    return std::visit([&](const auto& subject) { return model->score(subject, candidates); }, prompt.subject);
  };
}

/// A budget that the user has chosen is for both models' caches.
EngineChoice engine_beside(const RewardModel* reward_model, EngineChoice engine) {
  std::uint64_t& budget = engine.scheduler.kv_cache_bytes;
  if (reward_model == nullptr || budget == 0) return engine;
  const std::size_t taken = reward_model->kv_cache_bytes();
  if (taken >= budget) {
    throw Error{Kind::bad_input,
                "--kv-cache is {}, and the reward model alone needs {} of it; raise it, or lower "
                "reward_max_token_input",
                format_bytes(budget), format_bytes(taken)};
  }
  log_info("The reward model takes {} of the KV cache", format_bytes(taken));
  budget -= taken;
  return engine;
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
  const std::shared_ptr<RewardModel> reward_model = load_reward_model(options);
  const EngineChoice engine = engine_beside(reward_model.get(), options.engine);
  const std::unique_ptr<Generator> generator =
      start_engine(engine, checkpoint, prompts.tokenizer(), std::array{options.name, options.source});
  log_info("Loaded {} in {:.1f} s, with a context of {} tokens", options.name, loading.seconds(),
           format_count(generator->context_length()));
  log_settings(options, prompts);

  ModelRoutes routes{{.name = options.name,
                      .prompts = prompts,
                      .generator = *generator,
                      .remote = dynamic_cast<RemoteGenerator*>(generator.get()),
                      .defaults = options.chat.generation,
                      .rewards = rewards_by(reward_model),
                      .reports_cached_tokens = options.reports_cached_tokens},
                     options.api_key,
                     options.engine.scheduler.max_waiting_requests};
  server.run([&](const HttpRequest& request) { return routes.answer(request); }, [&] { on_ready(listener.url()); },
             options.drain_timeout);
}

}  // namespace slipway
