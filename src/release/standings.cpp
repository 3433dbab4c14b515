#include "release/standings.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "arena/rate.h"
#include "base/format.h"
#include "release/catalog.h"

namespace slipway {
namespace {

void add_standing(Json& fields, const Standing& standing) {
  const auto& [results, rating] = standing;
  fields["num_battles"] = results.battles();
  fields["num_wins"] = results.wins;
  fields["num_ties"] = results.ties;
  fields["win_ratio"] =
      results.battles() > 0 ? Json(static_cast<double>(results.wins) / static_cast<double>(results.battles())) : Json();
  fields["celo_rating"] = rating ? Json(shown_rating(rating->value)) : Json();
  fields["celo_low"] = rating ? Json(shown_rating(rating->low)) : Json();
  fields["celo_high"] = rating ? Json(shown_rating(rating->high)) : Json();
  fields["rating_group"] = rating ? Json(rating->group + 1) : Json();
}

Json standings_warning(const RatingsSummary& summary) {
  if (summary.groups > 1) return unlinked_groups_warning(summary.groups);
  if (summary.is_full) return fmt::format("Only {} releases are rated.", format_count(max_rated_models));
  return nullptr;
}

}  // namespace

Standings::Standings(Database& ledger) : ledger_{ledger} {
  ledger.query("SELECT judged, model_a, model_b, wins, losses, ties FROM battle_sums", {}, [&](const SqlRow& row) {
    LiveRatings& ratings = by(row.integer(0) != 0 ? Voters::judges : Voters::people);
    const std::string model_a = row.text(1);
    const std::string model_b = row.text(2);
    for (const Outcome outcome : {Outcome::model_a, Outcome::model_b, Outcome::tie}) {
      const std::int64_t count = row.integer(3 + std::to_underlying(outcome));
      if (count > 0) ratings.add(model_a, model_b, outcome, count);
    }
  });
  // So that no request waits for the first fit.
  for (LiveRatings& ratings : ratings_) ratings.look_up({});
}

void Standings::annotate(Json& record) {
  const std::array id{record.at("submission_id").get<std::string>()};
  add_standing(record, by(Voters::people).look_up(id).first.front());
  add_standing(record["judged"], by(Voters::judges).look_up(id).first.front());
}

Json Standings::leaderboard(Voters voters) {
  std::vector<std::string> ids;
  std::vector<Json> rows;
  std::vector<bool> serves;
  ledger_.query(
      "SELECT id, name, status, json_extract(facts, '$.developer_uid', '$.family_friendly_score',"
      " '$.family_friendly_standard_error') FROM releases ORDER BY id",
      {}, [&](const SqlRow& row) {
        const Json facts = parse_json(row.text(3), "the ledger");
        ids.push_back(row.text(0));
        serves.push_back(is_serving(row.text(2)));
        Json& fields = rows.emplace_back();
        fields["rank"] = nullptr;
        fields["submission_id"] = ids.back();
        fields["model_name"] = row.text(1);
        fields["status"] = row.text(2);
        fields["developer_uid"] = facts.at(0);
        fields["family_friendly_score"] = facts.at(1);
        fields["family_friendly_standard_error"] = facts.at(2);
      });
  const auto found = by(voters).look_up(ids);
  const std::vector<Standing>& standings = found.first;
  const RatingsSummary& summary = found.second;
  std::vector<std::size_t> order(ids.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const std::optional<Rating>& rating = standings[i].rating;
    return rating ? std::tuple{rating->group, -shown_rating(rating->value), i} : std::tuple{SIZE_MAX, 0.0, i};
  });
  Json models = Json::array();
  std::vector<std::size_t> ranked(summary.groups);
  for (const std::size_t i : order) {
    if (!serves[i] && standings[i].results.battles() == 0) continue;
    if (standings[i].rating) rows[i]["rank"] = ++ranked[standings[i].rating->group];
    add_standing(rows[i], standings[i]);
    models.push_back(std::move(rows[i]));
  }
  Json board{{"votes", voters_names[std::to_underlying(voters)]},
             {"battles", summary.battles},
             {"rated_battles", summary.rated_battles},
             {"groups", summary.groups},
             {"warning", standings_warning(summary)}};
  board["models"] = std::move(models);
  return board;
}

}  // namespace slipway
