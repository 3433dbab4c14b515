#include "release/names.h"

#include "release/catalog.h"

namespace slipway {

std::optional<std::string> Names::target(const std::string& name) {
  return ledger_.text("SELECT release FROM name_moves WHERE name = ? ORDER BY number DESC LIMIT 1", {name});
}

std::map<std::string, std::string> Names::targets() {
  std::map<std::string, std::string> found;
  ledger_.query("SELECT name, release FROM name_moves ORDER BY number", {},
                [&](const SqlRow& row) { found[row.text(0)] = row.text(1); });
  return found;
}

std::vector<std::string> Names::pointing_to(const std::string& id) {
  std::vector<std::string> found;
  ledger_.query(
      "SELECT name FROM name_moves AS move WHERE release = ?"
      " AND number = (SELECT max(number) FROM name_moves WHERE name = move.name) ORDER BY name",
      {id}, [&](const SqlRow& row) { found.push_back(row.text(0)); });
  return found;
}

void Names::move(const std::string& name, const std::string& id) {
  ledger_.execute("INSERT INTO name_moves (name, release) VALUES (?, ?)", {name, id});
}

std::optional<std::string> Names::previous(const std::string& name) {
  return ledger_.text(
      "SELECT id FROM name_moves JOIN releases ON id = release WHERE name_moves.name = ? AND id != ?"
      " AND status NOT IN ('torndown', 'failed') ORDER BY number DESC LIMIT 1",
      {name, target(name).value_or("")});
}

void Names::move_back(const std::string& name, const std::string& id) {
  ledger_.execute(
      "DELETE FROM name_moves WHERE name = ?1"
      " AND number > (SELECT max(number) FROM name_moves WHERE name = ?1 AND release = ?2)",
      {name, id});
}

std::optional<std::string> Names::heir(const std::string& name, const std::string& changed) {
  Catalog catalog{ledger_};
  std::optional<std::string> candidate;
  if (const auto current = target(name)) {
    const std::string status = catalog.status(*current);
    if (status == "torndown" || status == "failed") candidate = changed;
  } else {
    candidate = ledger_.text(
        "SELECT id FROM releases WHERE name = ? AND status IN ('pending', 'deployed', 'protected') ORDER BY version",
        {name});
  }
  return candidate && is_serving(catalog.status(*candidate)) ? candidate : std::nullopt;
}

}  // namespace slipway
