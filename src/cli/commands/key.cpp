#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/progress.h"
#include "base/quoting.h"
#include "cli/command.h"
#include "cli/release_text.h"
#include "release/home.h"
#include "release/keys.h"
#include "release/ledger.h"

namespace slipway {
namespace {

struct KeyFlags {
  std::string action;
  std::optional<std::string> subject;
  std::optional<std::string> role;
  bool json = false;
};

void print_new_key(const std::string& owner, const std::string& role, bool as_json) {
  check_key_fields(owner, role);
  const IssuedKey issued = add_key(*open_ledger(slipway_home()), owner, role);
  Json document = key_json(issued.record);
  document["key"] = issued.secret;
  print_text((as_json ? dump_json(document, 2) : issued.secret) + '\n');
  log_info("Made the {} key {} for {}. Copy it now: only its hash is kept.", role, issued.record.id, owner);
}

void print_key_list(bool as_json) {
  const std::filesystem::path home = slipway_home();
  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows{{"ID", "OWNER", "ROLE", "CREATED", "REVOKED"}};
  for (const AccessKey& key : has_ledger(home) ? list_keys(*open_ledger(home)) : std::vector<AccessKey>{}) {
    listed.push_back(key_json(key));
    rows.push_back({key.id, one_line(key.owner), key.role, key.created, key.revoked.value_or("-")});
  }
  if (as_json) {
    print_json({{"keys", listed}});
  } else {
    print_text(listed.empty() ? "There are no keys; `slipway key add OWNER` makes one\n" : align_cells(rows));
  }
}

void print_revoked_key(const std::string& id, bool as_json) {
  const std::filesystem::path home = slipway_home();
  if (!has_ledger(home)) throw Error{Kind::not_found, "there are no keys in {}", home};
  const AccessKey key = revoke_key(*open_ledger(home), id);
  if (as_json) {
    print_json(key_json(key));
  } else {
    print_text(fmt::format("The key {} of {} is revoked\n", key.id, one_line(key.owner)));
  }
}

int run_key_action(const KeyFlags& flags) {
  if (flags.action == "add" && flags.subject) {
    print_new_key(*flags.subject, flags.role.value_or("user"), flags.json);
  } else if (flags.action == "list" && !flags.subject && !flags.role) {
    print_key_list(flags.json);
  } else if (flags.action == "revoke" && flags.subject && !flags.role) {
    print_revoked_key(*flags.subject, flags.json);
  } else {
    throw Error{Kind::bad_input,
                "use `slipway key add OWNER [--role user|admin]`, `slipway key list` or `slipway key revoke ID`"};
  }
  return 0;
}

}  // namespace

void define_key(Command& command) {
  auto& flags = command.state<KeyFlags>();
  command.summary = "Add, list or revoke the platform's access keys";
  command.add("ACTION", &flags.action, "add, list or revoke");
  command.add("SUBJECT", &flags.subject, "For add, the key's owner; for revoke, its id");
  command.add("--role ROLE", &flags.role, "user, who may chat and vote, or admin (default: user)");
  command.add_json(flags.json);
  command.action = [&flags] { return run_key_action(flags); };
}

}  // namespace slipway
