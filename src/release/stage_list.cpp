#include "release/stage_list.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "release/ledger_patience.h"

namespace slipway {

void add_stages(Database& ledger, const std::string& id, const Submission& submission) {
  const auto add = [&](std::string_view name, bool background) {
    save_stage(ledger, id, {.name = std::string{name}, .background = background});
  };
  for (const auto name :
       {stage::fetch, stage::convert, stage::verify, stage::store, stage::deploy, stage::stress_check}) {
    add(name, false);
  }
  add(stage::profile, true);
  add(stage::safety_score, !submission.min_family_friendly_score);
}

std::vector<StageResult> read_stages(Database& ledger, const std::string& id) {
  std::vector<StageResult> stages;
  ledger.query(
      "SELECT name, background, status, seconds, reused, error FROM stages WHERE release = ? ORDER BY background, "
      "rowid",
      {id}, [&](const SqlRow& row) {
        StageResult& result = stages.emplace_back(row.text(0), row.integer(1) != 0, row.text(2));
        if (!row.is_null(3)) result.seconds = row.real(3);
        result.reused = row.integer(4) != 0;
        if (!row.is_null(5)) result.error = row.text(5);
      });
  return stages;
}

void save_stage(Database& ledger, const std::string& id, const StageResult& result) {
  ledger.execute(
      "INSERT INTO stages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
      " ON CONFLICT DO UPDATE SET status = ?4, seconds = ?5, reused = ?6, error = ?7",
      {id, result.name, std::int64_t{result.background}, result.status,
       result.seconds ? SqlValue{*result.seconds} : SqlValue{}, std::int64_t{result.reused},
       result.error ? SqlValue{*result.error} : SqlValue{}});
}

void reset_running_stages(Database& ledger) {
  ledger.execute("UPDATE stages SET status = 'pending' WHERE status = 'running'");
}

void run_recorded_stage(Database& ledger, const std::string& id, StageResult result,
                        const std::function<StageEnd()>& work) {
  throw_if_interrupted();
  const auto save = [&] { record_patiently([&] { save_stage(ledger, id, result); }); };
  result = {.name = result.name, .background = result.background, .status = "running"};
  save();
  const Stopwatch watch;
  StageEnd end = StageEnd::done;
  try {
    end = work();
  } catch (...) {
    const Error error = current_error();
    // A stop can also surface as another error, such as a request to a replica that got the same signal.
    const bool stopped = error.kind() == Kind::interrupted || interrupted();
    result.status = stopped ? "pending" : "failed";
    if (!stopped) result.seconds = watch.seconds();
    if (!stopped) result.error = error.what();
    save();
    if (stopped) throw Error{Kind::interrupted, "interrupted during {}", result.name};
    throw Error{error.kind(), "{} failed: {}", result.name, error.what()};
  }
  result.status = end == StageEnd::skipped ? "skipped" : "done";
  result.reused = end == StageEnd::reused;
  result.seconds = watch.seconds();
  save();
  if (end != StageEnd::skipped) log_info("  done in {:.1f} s", *result.seconds);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error{Kind::environment, "out of memory"};
  } catch (const std::exception& error) {
    return Error{Kind::environment, "{}", error.what()};
  }
}

}  // namespace slipway
