#include "web/serve.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/progress.h"
#include "chat/builtin_generator.h"
#include "convert/source.h"
#include "web/http_server.h"
#include "web/model_routes.h"

namespace slipway {
namespace {

constexpr std::chrono::seconds grace{10};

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
}

void serve(const ServeOptions& options, const std::function<void(const std::string& url)>& on_ready) {
  check_options(options);
  Listener listener{options.host, options.port};
  HttpServer server{listener};

  const Stopwatch loading;
  const Checkpoint checkpoint = open_checkpoint(options.source);
  const Model model = bind_model(checkpoint);
  const PromptBuilder prompts{checkpoint};
  BuiltinGenerator generator{model, prompts.tokenizer(), options.engine};
  const Scheduler& scheduler = generator.scheduler();
  log_info("Loaded {} in {:.1f} s, with a context of {} tokens", options.name, loading.seconds(),
           format_count(scheduler.context_length()));
  if (!prompts.has_template()) log_info("It has no chat template, so chats are written as a plain transcript");

  ModelRoutes routes{{options.name, scheduler.context_length(), prompts, generator, [&] { return scheduler.load(); }},
                     options.api_key};
  server.run([&](const HttpRequest& request) { return routes.answer(request); }, [&] { on_ready(listener.url()); },
             grace);
}

}  // namespace slipway
