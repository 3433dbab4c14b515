#include <nlohmann/json.hpp>

#include <filesystem>

#include "arena/prompts.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/quoting.h"
#include "base/wait.h"
#include "cli/command.h"
#include "cli/platform_client.h"
#include "release/ab_ledger.h"

namespace slipway {
namespace {

struct AbFlags {
  std::string challenger;
  std::string champion;
  std::optional<std::string> judge;
  std::optional<std::string> prompts;
  std::size_t max_battles = default_ab_battles;
  bool promote = false;
  bool detach = false;
  bool cancel = false;
  bool json = false;
};

Json ab_request(const AbFlags& flags) {
  Json body{{"challenger", flags.challenger},
            {"champion", flags.champion},
            {"max_battles", flags.max_battles},
            {"promote", flags.promote}};
  if (flags.judge) {
    // The platform has another working folder.
    body["judge"] = entry_exists(*flags.judge) ? std::filesystem::absolute(*flags.judge).native() : *flags.judge;
  }
  if (flags.prompts) {
    if (!flags.judge) throw Error{Kind::bad_input, "--prompts needs --judge; people who vote bring their own"};
    for (const Opening& opening : read_prompts_file(*flags.prompts)) body["prompts"].push_back(opening_json(opening));
  }
  return body;
}

bool ab_is_open(const Json& test) { return test.at("exit_status").is_null(); }

std::string ab_path(const Json& test) { return fmt::format("/api/ab/{}", test.at("id").get<std::int64_t>()); }

Json cancel_ab(PlatformClient& client, const AbFlags& flags) {
  const Json one = client.get(release_path(flags.challenger)).at("submission_id");
  const Json two = client.get(release_path(flags.champion)).at("submission_id");
  const Json listing = client.get("/api/ab");
  for (const Json& test : listing.at("tests")) {
    const Json& challenger = test.at("challenger");
    const Json& champion = test.at("champion");
    if (ab_is_open(test) && ((challenger == one && champion == two) || (challenger == two && champion == one))) {
      return client.post(ab_path(test) + "/cancel", Json::object());
    }
  }
  throw Error{Kind::not_found, "no A/B test of {} and {} is queued or running", flags.challenger, flags.champion};
}

std::string ab_counts(const Json& test) {
  return fmt::format("{}, {}, {}", format_counted(test.at("wins"), "win"),
                     format_counted(test.at("losses"), "loss", "losses"), format_counted(test.at("ties"), "tie"));
}

Json follow_ab(PlatformClient& client, Json test) {
  log_info("A/B test {} {}. It goes on if you press Ctrl-C, and the same command follows it again.",
           test.at("id").get<std::int64_t>(),
           test.at("judge").is_null() ? "waits for people's votes" : "is queued for its judge");
  log_info("It ends when p falls to 0.05, after {} (--max-battles), or with --cancel.",
           format_counted(test.at("max_battles"), "battle"));
  std::string shown;
  for (Stopwatch quiet; ab_is_open(test); test = client.get(ab_path(test))) {
    if (quiet.seconds() > 2 && ab_counts(test) != shown) {
      shown = ab_counts(test);
      log_info("{}; p = {:.2f}", shown, test.at("p_value").get<double>());
      quiet = {};
    }
    sleep_unless_interrupted(0.2);
  }
  return test;
}

std::string ab_summary(const Json& test) {
  const auto text = [&](const char* name) { return test.at(name).get<std::string>(); };
  const auto percent = [&](const char* name) { return 100 * test.at(name).get<double>(); };
  std::string lines =
      fmt::format("test      {}: {} against {}\noutcome   {}\nbattles   {}\n", test.at("id").get<std::int64_t>(),
                  text("challenger"), text("champion"),
                  test.at("outcome").is_null() ? "none; it is " + text("status") : text("outcome"), ab_counts(test));
  if (!test.at("win_rate").is_null()) {
    lines += fmt::format("win rate  {:.1f}% without ties (95% interval {:.1f}% to {:.1f}%)\n", percent("win_rate"),
                         percent("win_rate_low"), percent("win_rate_high"));
  }
  if (!test.at("promoted").is_null()) lines += fmt::format("promoted  {}\n", text("promoted"));
  if (test.at("outcome") == "win" && test.at("promote") == false) {
    lines += fmt::format("next      `slipway promote {}` points its name to it\n", text("challenger"));
  }
  if (test.at("unreadable") > 0) {
    lines += fmt::format("note      {} of the ties had no verdict from the judge\n", dump_json(test.at("unreadable")));
  }
  if (test.at("skipped") > 0) {
    lines +=
        fmt::format("note      {} prompts were refused; the releases' logs say why\n", dump_json(test.at("skipped")));
  }
  if (!test.at("prompts").is_null() && test.at("battles") > test.at("prompts")) {
    lines += fmt::format("note      the {} prompts were reused, so the result is about those prompts only\n",
                         dump_json(test.at("prompts")));
  }
  return lines;
}

int run_ab(const AbFlags& flags) {
  const Json request = ab_request(flags);
  PlatformClient client = PlatformClient::connect();
  Json test = flags.cancel ? cancel_ab(client, flags) : client.post("/api/ab", request);
  const bool follows = !flags.cancel && !flags.detach;
  if (follows) test = follow_ab(client, std::move(test));
  if (flags.json) {
    print_json(test);
  } else {
    print_text(ab_summary(test));
  }
  if (!follows) return 0;
  if (test.at("reason").is_string()) log_info("slipway: {}", one_line(test.at("reason").get<std::string>(), 2000));
  return test.at("exit_status").get<int>();
}

}  // namespace

void define_ab(Command& command) {
  auto& flags = command.state<AbFlags>();
  command.summary = "Test whether one release is better than another, and promote the winner";
  command.add("CHALLENGER", &flags.challenger, "A deployed release's id or name");
  command.add("CHAMPION", &flags.champion, "The one that it is to beat");
  command.add("--judge SOURCE|URL", &flags.judge, "A chat model or a reward model; by default, people's votes decide");
  command.add("--prompts FILE", &flags.prompts,
              "Text, CSV, JSON or JSON Lines for the judge; by default, built-in ones");
  command.add("--max-battles N", &flags.max_battles, "When to end with no difference", 1, max_ab_battles);
  command.add("--promote", &flags.promote, "The winner takes the champion's name, and the loser becomes inactive");
  command.add("--detach", &flags.detach, "Return once the test is queued");
  command.add("--cancel", &flags.cancel, "End the two releases' test without an outcome");
  command.add_json(flags.json);
  command.action = [&flags] { return run_ab(flags); };
}

}  // namespace slipway
