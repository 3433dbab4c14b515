#include "web/arena_routes.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "arena/chat_model.h"
#include "arena/labels.h"
#include "base/error.h"
#include "base/quoting.h"
#include "base/strings.h"
#include "web/gatekeeper.h"

namespace slipway {
namespace {

constexpr std::int64_t max_battle_tokens = 32'768;

Voters voters_asked_for(const ApiCall& call) {
  const std::string asked = call.query("votes").value_or("people");
  if (asked != "people" && asked != "judges") {
    throw Error{Kind::bad_input, "'votes' must be people or judges, not '{}'", one_line(asked, 40)};
  }
  return asked == "people" ? Voters::people : Voters::judges;
}

HttpResponse post_battle(Arena& arena, const ApiCall& call) {
  const Field body = call.json();
  BattleRequest request{.max_tokens = body["max_tokens"].optional_integer(1, max_battle_tokens)};
  for (const Field& model : body["models"].items(2)) request.models.push_back(model.text());
  const auto is_setting = [](const Field& field) { return field.key() == "models" || field.key() == "max_tokens"; };
  if (!std::ranges::all_of(body.members(), is_setting)) request.opening = read_opening(body);
  const auto [id, battle] = arena.open_battle(request, call.request.throw_if_abandoned);
  return json_response({{"id", id},
                        {"conversation", opening_json(battle.opening)},
                        {"reply_a", battle.reply_a},
                        {"reply_b", battle.reply_b}},
                       201);
}

HttpResponse post_vote(Arena& arena, const ApiCall& call) {
  const Field winner = call.json()["winner"];
  const std::optional<Outcome> outcome = winner.is_text() ? parse_outcome(winner.text()) : std::nullopt;
  if (!outcome) winner.must_be(outcome_choices);
  const std::optional<BattleSides> sides = arena.battles().vote(call.id, *outcome, call.caller.owner);
  if (!sides) return error_response(409, "this battle has its vote already");
  return json_response(
      {{"id", call.id}, {"winner", outcome_name(*outcome)}, {"model_a", sides->model_a}, {"model_b", sides->model_b}});
}

HttpResponse get_battles_csv(Arena& arena, const ApiCall& call) {
  const Voters voters = voters_asked_for(call);
  return {.content_type = "text/csv; charset=utf-8",
          .stream = [&arena, voters](const HttpResponse::Send& send) { arena.battles().export_csv(voters, send); },
          .headers = {{"Content-Disposition", R"(attachment; filename="battles.csv")"}}};
}

HttpResponse post_ab_test(Arena& arena, const ApiCall& call) {
  const Field body = call.json();
  constexpr std::string_view known[] = {"challenger", "champion", "judge", "prompts", "max_battles", "promote"};
  for (const Field& member : body.members()) {
    if (!std::ranges::contains(known, member.key())) {
      member.fail("is not a setting; those are challenger, champion, judge, prompts, max_battles and promote");
    }
  }
  AbSettings settings{.challenger = body["challenger"].text(),
                      .champion = body["champion"].text(),
                      .promote = body["promote"].flag(false)};
  if (body["max_battles"]) settings.max_battles = body["max_battles"].integer(1, max_ab_battles);
  if (const Field judge = body["judge"]) {
    if (without_padding(judge.text()).empty()) judge.must_be("a SOURCE or a URL");
    if (!call.caller.is_local && !is_judge_url(judge.text()) && !judge.text().starts_with("hf://")) {
      judge.must_be("a URL or hf://org/name, since only `slipway ab` on the platform's machine may name a path");
    }
    if (!call.caller.is_local && is_judge_url(judge.text())) refuse_to_lend_key(judge_key_variable);
    settings.judge = judge.text();
  }
  std::vector<Opening> prompts;
  for (const Field& prompt : body["prompts"].items()) prompts.push_back(read_opening(prompt));
  if (body["prompts"] && prompts.empty()) body["prompts"].must_be("a list of at least one prompt");
  return json_response(ab_json(arena.tests().queue(std::move(settings), std::move(prompts))), 201);
}

std::int64_t ab_test_number(const ApiCall& call) {
  if (const auto number = parse_integer<std::int64_t>(call.id)) return *number;
  throw Error{Kind::not_found, "there is no A/B test '{}'", one_line(call.id, 40)};
}

HttpResponse get_ab_tests(Arena& arena, const ApiCall& /*call*/) {
  Json tests = Json::array();
  for (const AbTest& test : arena.tests().ledger().all()) tests.push_back(ab_json(test));
  return json_response({{"tests", std::move(tests)}});
}

HttpResponse get_ab_test(Arena& arena, const ApiCall& call) {
  return json_response(ab_json(arena.tests().ledger().test(ab_test_number(call))));
}

HttpResponse post_ab_cancel(Arena& arena, const ApiCall& call) {
  return json_response(ab_json(arena.tests().cancel(ab_test_number(call))));
}

HttpResponse get_leaderboard(Arena& arena, const ApiCall& call) {
  return json_response(arena.standings().leaderboard(voters_asked_for(call)));
}

}  // namespace

void add_arena_routes(Api& api, Arena& arena) {
  const auto add = [&](const char* method, const char* path, Access access,
                       HttpResponse (*handle)(Arena&, const ApiCall&)) {
    api.add({method, path, access, [&arena, handle](const ApiCall& call) { return handle(arena, call); }});
  };
  add("POST", "/api/battles", Access::user, post_battle);
  add("POST", "/api/battles/{id}/vote", Access::user, post_vote);
  add("GET", "/api/battles.csv", Access::admin, get_battles_csv);
  add("GET", "/api/leaderboard", Access::user, get_leaderboard);
  add("GET", "/api/ab", Access::user, get_ab_tests);
  add("POST", "/api/ab", Access::admin, post_ab_test);
  add("GET", "/api/ab/{id}", Access::user, get_ab_test);
  add("POST", "/api/ab/{id}/cancel", Access::admin, post_ab_cancel);
}

}  // namespace slipway
