#include <nlohmann/json.hpp>

#include <cmath>

#include "base/environment.h"
#include "base/error.h"
#include "base/quoting.h"
#include "cli/command.h"
#include "measure/profile.h"

namespace slipway {
namespace {

constexpr std::size_t default_sweep_concurrency = 32;

struct BenchFlags {
  LoadTestOptions test;
  std::optional<std::size_t> concurrency;
  bool sweep = false;
  std::optional<double> target_latency_s;
  bool json = false;
};

LoadTestResult bench_once(BenchFlags& flags) {
  if (flags.target_latency_s) throw Error{Kind::bad_input, "--target-latency is for --sweep"};
  flags.test.concurrency = flags.concurrency.value_or(1);
  LoadTestResult result = run_load_test(flags.test);
  if (flags.json) {
    print_json(load_test_json(result));
  } else {
    print_text(fmt::format("model       {}\n{}", one_line(result.model), describe(result)));
  }
  return result;
}

LoadTestResult bench_sweep(const BenchFlags& flags) {
  ProfileOptions options{.load = flags.test, .stop_past_target = !flags.concurrency};
  options.load.concurrency = flags.concurrency.value_or(default_sweep_concurrency);
  options.target_latency_s = flags.target_latency_s.value_or(options.target_latency_s);
  if (!std::isfinite(options.target_latency_s) || options.target_latency_s <= 0) {
    throw Error{Kind::bad_input, "--target-latency must be a number of seconds above 0"};
  }
  const Profile profile = run_profile(options);
  if (flags.json) {
    print_json(profile_json(profile));
  } else {
    print_text(describe(profile));
  }
  return all_levels(profile);
}

}  // namespace

void define_bench(Command& command) {
  auto& flags = command.state<BenchFlags>();
  LoadTestOptions& test = flags.test;
  command.summary = "Measure the latency and throughput of an OpenAI-compatible server";
  command.add("URL", &test.url, "The server's root");
  command.add("--model NAME", &test.model, "The model to ask for (default: the first that the server lists)");
  command.add("--requests N", &test.requests, "Requests to send, with --sweep at each level", 1, 1'000'000);
  command.add("--concurrency N", &flags.concurrency,
              "Requests in flight at once (default: 1), or the most that --sweep tries", 1, 1024);
  command.add("--input-tokens N", &test.input_tokens, "Tokens in each prompt", 1, 1'000'000);
  command.add("--output-tokens N", &test.output_tokens, "Tokens to generate for each candidate", 1, 1'000'000);
  command.add("--best-of N", &test.best_of, "Candidates for each request", 1, 1024);
  command.add("--sweep", &flags.sweep, "Profile at a concurrency of 1, 2, 4... with the time to the first token");
  command.add("--target-latency SECONDS", &flags.target_latency_s,
              "The mean latency at which --sweep gives the throughput (default: 3.7)");
  command.add("--api-key KEY", &test.api_key, "The server's key (default: SLIPWAY_API_KEY)");
  command.add_json(flags.json);
  command.action = [&flags, &test] {
    if (test.api_key.empty()) test.api_key = environment_value({"SLIPWAY_API_KEY"}).value_or("");
    require_no_failures(flags.sweep ? bench_sweep(flags) : bench_once(flags));
    return 0;
  };
}

}  // namespace slipway
