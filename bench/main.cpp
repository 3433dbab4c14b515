// slipway_bench MODEL THREADS PROMPT_TOKENS REPLY_TOKENS RUNS [TARGET]
// Times the engine through its scheduler, as a server uses it, measures the machine's peaks, and prints JSON.
// slipway_bench THREADS prints only the peaks.
#include <nlohmann/json.hpp>

#include <cstdio>
#include <random>

#include "base/progress.h"
#include "convert/source.h"
#include "engine/kv_cache.h"
#include "engine/scheduler.h"
#include "kernels/targets.h"
#include "peaks.h"

namespace slipway {
namespace {

/// The work that the engine really does: in the last layer and the head, most of it only for the last token.
Json count_work(const Model& model, std::size_t prompt_tokens) {
  const ModelSpec& spec = model.spec;
  const Tensor& head = model.at(spec.tied_head ? Role::token_embedding : Role::output_head).weight;
  std::size_t products = head.values();
  std::size_t weight_bytes = head.bytes();
  for (const auto& [key, parameters] : model.parameters) {
    const auto [role, layer] = key;
    if (role < Role::attention_norm || parameters.weight.shape().size() != 2) continue;
    const bool every_token = layer + 1 < spec.layers || role == Role::query || role == Role::key || role == Role::value;
    products += parameters.weight.values() * (every_token ? prompt_tokens : 1);
    weight_bytes += parameters.weight.bytes();
  }
  const std::size_t pairs = (spec.layers - 1) * prompt_tokens * (prompt_tokens + 1) / 2 + prompt_tokens;
  return {{"product_multiply_adds", products},
          {"attention_multiply_adds", pairs * 2 * spec.heads * spec.head_size},
          {"decode_bytes", weight_bytes + prompt_tokens / kernels::kv_block_tokens * KvCache::block_bytes(spec)}};
}

Json time_request(Scheduler& scheduler, std::size_t prompt_tokens, std::size_t reply_tokens, unsigned seed) {
  std::mt19937 random{seed};
  GenerationRequest request{.max_tokens = 1 + reply_tokens, .sampling = {.top_k = 40}};
  while (request.prompt.size() < prompt_tokens) {
    request.prompt.push_back(static_cast<Token>(random() % scheduler.spec().vocabulary_size));
  }
  constexpr std::chrono::hours patience{1};
  const Stopwatch watch;
  Generation generation = scheduler.submit(request);
  generation.next(patience);
  const double prefill_s = watch.seconds();
  while (!generation.finished()) generation.next(patience);
  return {{"prefill_s", prefill_s}, {"decode_s", watch.seconds() - prefill_s}};
}

Json higher_peaks(const Peaks& one, const Peaks& other) {
  return {{"f32_peak", std::max(one.f32_multiply_adds_per_s, other.f32_multiply_adds_per_s)},
          {"int8_peak", std::max(one.int8_multiply_adds_per_s, other.int8_multiply_adds_per_s)},
          {"memory_peak", std::max(one.memory_bytes_per_s, other.memory_bytes_per_s)}};
}

Json run(const std::vector<std::string>& arguments) {
  if (arguments.size() == 2) return higher_peaks(PeakMeter{std::stoul(arguments[1])}.measure(), {});
  const Model model = bind_model(open_checkpoint(arguments.at(1)));
  const std::size_t threads = std::stoul(arguments.at(2));
  const std::size_t prompt_tokens = std::stoul(arguments.at(3));
  const std::size_t reply_tokens = std::stoul(arguments.at(4));
  const std::string target = arguments.size() > 6 ? arguments[6] : kernels::runnable_targets().front();
  kernels::use_target(target);

  Json report = count_work(model, prompt_tokens);
  report["target"] = target;
  Scheduler scheduler{model, {.threads = threads}};
  time_request(scheduler, prompt_tokens, reply_tokens, 0);  // Warms up, as llama-bench does.
  // A shared machine's speed drifts, so each request is held against the higher of the peaks just before and after it.
  PeakMeter meter{threads};
  Peaks before = meter.measure();
  for (unsigned run = 1; run <= std::stoul(arguments.at(5)); ++run) {
    Json times = time_request(scheduler, prompt_tokens, reply_tokens, run);
    const Peaks after = meter.measure();
    times.update(higher_peaks(before, after));
    report["runs"].push_back(times);
    before = after;
  }
  return report;
}

}  // namespace
}  // namespace slipway

int main(int argc, char** argv) {
  try {
    std::puts(slipway::dump_json(slipway::run({argv, argv + argc})).c_str());
    return 0;
  } catch (const std::exception& error) {
    slipway::log_line(error.what());
    return 1;
  }
}
