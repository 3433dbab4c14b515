#include "chat/remote/llama_command.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/environment.h"
#include "base/error.h"
#include "base/quoting.h"
#include "model/config.h"

namespace slipway {
namespace {

/// Room for the reference workload's candidates, which then share one prompt.
constexpr std::size_t llama_slots = 8;
constexpr std::size_t least_llama_kv_tokens = 8192;

bool is_runnable_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

std::filesystem::path gguf_file_of(const Checkpoint& checkpoint) {
  const auto file = std::ranges::find_if(checkpoint.inputs, [](const std::filesystem::path& input) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(input, ignored);
  });
  if (checkpoint.format != "gguf" || !checkpoint.config || file == checkpoint.inputs.end()) {
    throw Error{Kind::bad_input,
                "{}: llama-server reads only GGUF; run `slipway convert {} OUT --to gguf:q8_0` and serve OUT",
                checkpoint.origin, shell_quoted(checkpoint.origin)};
  }
  return std::filesystem::absolute(*file);
}

/// 0 has llama-server take the model's context, or as much of it as memory allows.
std::size_t llama_kv_tokens(const ModelSpec& spec, std::uint64_t bytes) {
  if (bytes == 0) return spec.context_length < least_llama_kv_tokens ? least_llama_kv_tokens : 0;
  const std::size_t token_bytes = 2 * spec.layers * spec.kv_heads * spec.head_size * sizeof(std::uint16_t);
  if (bytes < token_bytes) {
    throw Error{Kind::bad_input, "a KV cache of {} is too small: this model needs {} for every token",
                format_bytes(bytes), format_bytes(token_bytes)};
  }
  return std::min<std::uint64_t>(bytes / token_bytes, llama_slots * spec.context_length);
}

}  // namespace

std::filesystem::path find_llama_server(const std::optional<std::string>& program) {
  std::string name = program.value_or(environment_value({"SLIPWAY_LLAMA_SERVER"}).value_or("llama-server"));
  if (name.contains('/')) {
    if (!is_runnable_file(name))
      throw Error{Kind::not_found, "{} is not a program; give the path of llama-server", name};
    return name;
  }
  for (const auto folder : std::views::split(environment_value({"PATH"}).value_or(""), ':')) {
    const std::filesystem::path path = std::filesystem::path{std::string_view{folder}} / name;
    if (!folder.empty() && is_runnable_file(path)) return path;
  }
  throw Error{Kind::not_found,
              "{} is not on PATH; install llama.cpp, or name your build with --llama-server or SLIPWAY_LLAMA_SERVER",
              name};
}

LlamaCommand llama_command(const EngineChoice& choice, const Checkpoint& checkpoint) {
  LlamaCommand command{.words = {find_llama_server(choice.llama_program), "--model", gguf_file_of(checkpoint)}};
  command.words.insert(command.words.end(), choice.llama_arguments.begin(), choice.llama_arguments.end());
  const std::size_t kv_tokens = llama_kv_tokens(read_config(*checkpoint.config), choice.scheduler.kv_cache_bytes);
  // As variables, these give way to the user's arguments, and a build that does not know one ignores it.
  command.variables = {
      {"LLAMA_ARG_CTX_SIZE", fmt::to_string(kv_tokens)},
      {"LLAMA_ARG_N_PARALLEL", fmt::to_string(llama_slots)},
      {"LLAMA_ARG_KV_UNIFIED", "1"},
      {"LLAMA_ARG_THREADS", fmt::to_string(choice.scheduler.threads)},
      {"LLAMA_ARG_WEBUI", "0"},
      {"LLAMA_OFFLINE", "1"},
      {"LLAMA_LOG_VERBOSITY", "1"},
  };
  // It would keep up to 8 GiB of earlier prompts besides.
  if (choice.scheduler.kv_cache_bytes != 0) command.variables["LLAMA_ARG_CACHE_RAM"] = "0";
  std::erase_if(command.variables,
                [](const auto& entry) { return environment_value({entry.first.c_str()}).has_value(); });
  return command;
}

}  // namespace slipway
