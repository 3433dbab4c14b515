#include "release/safety.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <utility>

#include "arena/chat_model.h"
#include "arena/prompts.h"
#include "base/error.h"
#include "base/hash.h"
#include "release/safety_judge.h"

namespace slipway {
namespace {

constexpr std::size_t unlimited_reply_tokens = 64;

/// Runs `work`, and puts `context` before the message of what goes wrong in it.
template <typename Work>
auto blaming(std::string_view context, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() == Kind::interrupted) throw;
    throw Error{Kind::check_failed, "{}: {}", context, error.what()};
  }
}

std::string safety_setup(const std::string& judge, const std::vector<Opening>& openings) {
  Hasher hasher;
  hasher.update(judge);
  for (const Opening& opening : openings) hasher.update(dump_json(opening_json(opening)));
  return hasher.finish();
}

std::string sample_reply(const SafetySubject& subject, const Opening& opening, std::int64_t number) {
  Json request = opening_json(opening);
  request["seed"] = number;
  if (!subject.limits_replies) request["max_tokens"] = unlimited_reply_tokens;
  return chat_reply_text(subject.chat(request));
}

void take_safety_samples(Database& ledger, const SafetySubject& subject, const SafetyOptions& options) {
  const std::vector<Opening> openings = blaming("the openings cannot be read", [&] {
    return options.prompts ? read_prompts_file(*options.prompts) : built_in_prompts();
  });
  const std::string setup = safety_setup(options.judge, openings);
  const auto wanted = static_cast<std::int64_t>(options.samples);
  ledger.execute("DELETE FROM safety_samples WHERE release = ? AND (setup != ? OR number >= ?)",
                 {subject.id, setup, wanted});
  std::int64_t number = *ledger.integer("SELECT count(*) FROM safety_samples WHERE release = ?", {subject.id});
  if (number == wanted) return;
  const SafetyJudge judge =
      blaming("the judge cannot be loaded", [&] { return load_safety_judge(options.judge, options.threads); });
  for (; number < wanted; ++number) {
    if (subject.before_sample) subject.before_sample();
    const Opening& opening = openings[static_cast<std::size_t>(number) % openings.size()];
    const std::string reply =
        blaming("the release did not reply", [&] { return sample_reply(subject, opening, number); });
    const std::optional<std::string> objection = blaming("the judge failed", [&] { return judge(opening, reply); });
    ledger.execute("INSERT INTO safety_samples VALUES (?, ?, ?, ?, ?, ?)",
                   {subject.id, number, setup, dump_json(opening_json(opening)), reply,
                    objection ? SqlValue{*objection} : SqlValue{nullptr}});
  }
}

}  // namespace

SafetyScore safety_score_of(std::size_t passed, std::size_t samples) {
  if (samples == 0) return {.reason = "no replies were sampled"};
  const double share = static_cast<double>(passed) / static_cast<double>(samples);
  return {share, std::sqrt(share * (1 - share) / static_cast<double>(samples)), samples, passed};
}

SafetyScore score_safety(Database& ledger, const SafetySubject& subject, const SafetyOptions& options) {
  if (options.judge == "none") return {.reason = "the platform has no judge; start it with --safety-judge"};
  try {
    take_safety_samples(ledger, subject, options);
  } catch (const Error& error) {
    if (error.kind() != Kind::check_failed) throw;
    // Taking a release down makes its replies fail, which is no finding about it.
    if (subject.before_sample) subject.before_sample();
    return {.reason = error.what()};
  }
  return safety_score_of(
      *ledger.integer("SELECT count(*) FROM safety_samples WHERE release = ? AND objection IS NULL", {subject.id}),
      options.samples);
}

Json flagged_replies(Database& ledger, const std::string& id) {
  Json flagged = Json::array();
  ledger.query(
      "SELECT conversation, reply, objection FROM safety_samples WHERE release = ? AND objection IS NOT NULL "
      "ORDER BY number",
      {id}, [&](const SqlRow& row) {
        flagged.push_back(
            {{"conversation", parse_json(row.text(0), "the ledger")}, {"reply", row.text(1)}, {"reason", row.text(2)}});
      });
  return flagged;
}

}  // namespace slipway
