#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/error.h"
#include "base/quoting.h"
#include "cli/command.h"
#include "measure/load_test.h"

namespace slipway {

void define_bench(Command& command) {
  struct Flags {
    LoadTestOptions test;
    bool json = false;
  };
  auto& flags = command.state<Flags>();
  LoadTestOptions& test = flags.test;
  command.summary = "Measure the latency and throughput of an OpenAI-compatible server";
  command.example = "slipway bench http://127.0.0.1:8080 --requests 40 --concurrency 4";
  command.add("URL", &test.url, "The server's root");
  command.add("--model NAME", &test.model, "The model to ask for (default: the first that the server lists)");
  command.add("--requests N", &test.requests, "Requests to send", 1, 1'000'000);
  command.add("--concurrency N", &test.concurrency, "Requests in flight at once", 1, 1024);
  command.add("--input-tokens N", &test.input_tokens, "Tokens in each prompt", 1, 1'000'000);
  command.add("--output-tokens N", &test.output_tokens, "Tokens to generate for each candidate", 1, 1'000'000);
  command.add("--best-of N", &test.best_of, "Candidates for each request", 1, 1024);
  command.add("--api-key KEY", &test.api_key, "The server's key (default: SLIPWAY_API_KEY)");
  command.add_json(flags.json);
  command.action = [&flags, &test] {
    if (test.api_key.empty()) test.api_key = environment_value({"SLIPWAY_API_KEY"}).value_or("");
    const LoadTestResult result = run_load_test(test);
    if (flags.json) {
      print_json(load_test_json(result));
    } else {
      print_text(fmt::format("model       {}\n{}", one_line(result.model), describe(result)));
    }
    require_no_failures(result);
    return 0;
  };
}

}  // namespace slipway
