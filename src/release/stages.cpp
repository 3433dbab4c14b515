#include "release/stages.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"

namespace slipway {
namespace {

void run_stage(const Stage& stage, StageRecord& record) {
  const Stopwatch watch;
  const auto fail = [&](Kind kind, std::string_view cause) {
    record = {stage.name, "failed", watch.seconds()};
    if (kind == Kind::interrupted) return Error{kind, "interrupted during {}", stage.name};
    return Error{kind, "{} failed: {}", stage.name, cause};
  };
  try {
    throw_if_interrupted();
    stage.run();
  } catch (const Error& error) {
    throw fail(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw fail(Kind::environment, "out of memory");
  } catch (const std::exception& error) {
    throw fail(Kind::environment, error.what());
  }
  record = {stage.name, "done", watch.seconds()};
}

}  // namespace

void run_stages(std::span<const Stage> stages, std::vector<StageRecord>& records) {
  records.clear();
  for (const Stage& stage : stages) records.push_back({.name = stage.name});
  for (std::size_t i = 0; i < stages.size(); ++i) {
    log_info("[{}/{}] {}", i + 1, stages.size(), stages[i].name);
    run_stage(stages[i], records[i]);
    log_info("  done in {:.1f} s", *records[i].seconds);
  }
}

}  // namespace slipway
