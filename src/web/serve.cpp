#include "web/serve.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "chat/builtin_generator.h"
#include "convert/source.h"
#include "web/http_server.h"
#include "web/model_routes.h"

namespace slipway {
namespace {

constexpr std::chrono::seconds grace{10};

bool is_control(unsigned char character) { return std::iscntrl(character) != 0; }

/// A Hub name as it is, a folder's name, or a file's without its extension. A file called "model" has its folder's.
std::string default_name(const std::string& source) {
  std::error_code ignored;
  if (!std::filesystem::exists(source, ignored)) return source;
  std::filesystem::path path = std::filesystem::absolute(source).lexically_normal();
  const bool is_file = !std::filesystem::is_directory(path, ignored);
  if (!path.has_filename() || (is_file && path.filename().native().starts_with("model."))) {
    return path.parent_path().filename();
  }
  return is_file ? path.stem() : path.filename();
}

void check_access(const ServeOptions& options) {
  if (options.api_key.empty() && !is_loopback(options.host)) {
    throw Error{Kind::bad_input,
                "other machines can reach {}, so it needs a key; set SLIPWAY_API_KEY or give --api-key", options.host};
  }
  if (!std::ranges::all_of(options.api_key, [](char character) { return character > ' ' && character <= '~'; })) {
    throw Error{Kind::bad_input, "the API key must be printable ASCII with no space or line break"};
  }
}

}  // namespace

void serve(const ServeOptions& options,
           const std::function<void(const std::string& name, const std::string& url)>& on_ready) {
  check_access(options);
  const std::string name = options.name.empty() ? default_name(options.source) : options.name;
  if (std::ranges::any_of(name, is_control)) {
    throw Error{Kind::bad_input, "the model's name has a control character; give another with --name"};
  }
  Listener listener{options.host, options.port};
  HttpServer server{listener};

  const Stopwatch loading;
  const Checkpoint checkpoint = open_checkpoint(options.source);
  const Model model = bind_model(checkpoint);
  const PromptBuilder prompts{checkpoint};
  BuiltinGenerator generator{model, prompts.tokenizer(), options.engine};
  const Scheduler& scheduler = generator.scheduler();
  log_info("Loaded {} in {:.1f} s, with a context of {} tokens", name, loading.seconds(),
           format_count(scheduler.context_length()));
  if (!prompts.has_template()) log_info("It has no chat template, so chats are written as a plain transcript");

  ModelRoutes routes{{name, scheduler.context_length(), prompts, generator, [&] { return scheduler.load(); }},
                     options.api_key};
  server.run([&](const HttpRequest& request) { return routes.answer(request); },
             [&] { on_ready(name, listener.url()); }, grace);
}

}  // namespace slipway
