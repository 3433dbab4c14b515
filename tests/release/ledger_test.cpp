#include "release/ledger.h"

#include <nlohmann/json.hpp>

#include "release/catalog.h"
#include "release/home.h"
#include "release/names.h"
#include "release/stage_list.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

TEST(Ledger, MigrationsRunOnceAndAllOrNone) {
  const TemporaryFolder folder;
  Database database{folder.path() / "test.db"};
  const char* const first[] = {"CREATE TABLE notes (text)", "INSERT INTO notes VALUES ('kept')"};
  const char* const second[] = {"ALTER TABLE notes ADD COLUMN stars DEFAULT 3"};
  const char* const broken[] = {"DELETE FROM notes", "NOT SQL"};
  const Migration all[] = {first, second, broken};
  const std::span<const Migration> migrations{all};

  migrate(database, migrations.first(1), "test.db");
  EXPECT_THROW(migrate(database, migrations, "test.db"), Error);
  EXPECT_EQ(database.integer("PRAGMA user_version"), 1);
  migrate(database, migrations.first(2), "test.db");
  migrate(database, migrations.first(2), "test.db");
  EXPECT_EQ(database.text("SELECT group_concat(text || stars) FROM notes"), "kept3");
  EXPECT_TRUE(
      fails_with(Kind::bad_input, "a newer Slipway", [&] { migrate(database, migrations.first(1), "test.db"); }));
}

TEST(Ledger, OneHomeHasOneLock) {
  const TemporaryFolder folder;
  std::optional<HomeLock> lock{folder.path()};
  EXPECT_TRUE(fails_with(Kind::bad_input, "already running", [&] { lock = HomeLock{folder.path()}; }));
  lock.reset();
  EXPECT_NO_THROW(lock.emplace(folder.path()));
}

TEST(ReleaseIds, AreSafeInAPathAndReadBackExactly) {
  EXPECT_EQ(release_slug("org/My model (2).1"), "org-My-model-2-.1");
  EXPECT_EQ(release_slug("../.."), "model");
  EXPECT_EQ(ReleaseId::parse("a-v1-v12").value_or(ReleaseId{}).slug, "a-v1");
  for (const char* text : {"a", "-v1", "a-v", "a-v0", "a-v01", "a-v1x", "a-v-1", "a-v99999999999"}) {
    EXPECT_FALSE(ReleaseId::parse(text)) << text;
  }
}

class ThreeReleases : public testing::Test {
 protected:
  ThreeReleases() {
    for (const int version : {1, 2, 3}) {
      catalog_.add({"m", version}, {.source = "org/m", .name = "m"}, {}, "pending", "test", ledger_time());
    }
  }

  TemporaryFolder home_;
  std::unique_ptr<Database> ledger_ = open_ledger(home_.path());
  Catalog catalog_{*ledger_};
  Names names_{*ledger_};
};

TEST_F(ThreeReleases, ANameWaitsForItsFirstReleaseUnlessThatFails) {
  catalog_.set_status("m-v2", "deployed", "test");
  EXPECT_EQ(names_.heir("m", "m-v2"), std::nullopt);
  catalog_.set_status("m-v1", "failed", "test");
  EXPECT_EQ(names_.heir("m", "m-v1"), "m-v2");
}

TEST_F(ThreeReleases, RollbacksWalkBackPastWhatIsGone) {
  for (const char* id : {"m-v1", "m-v2", "m-v3"}) names_.move("m", id);
  EXPECT_EQ(names_.previous("m"), "m-v2");
  catalog_.set_status("m-v2", "torndown", "test");
  EXPECT_EQ(names_.previous("m"), "m-v1");
  names_.move_back("m", "m-v1");
  EXPECT_EQ(catalog_.resolve("m"), "m-v1");
  EXPECT_EQ(names_.previous("m"), std::nullopt);
}

TEST_F(ThreeReleases, ALogGoesOnFromItsCursorAndHoldsOnlyText) {
  catalog_.log("m-v1", "one");
  const auto cursor = catalog_.log_after("m-v1", 0)["cursor"].get<std::int64_t>();
  catalog_.log("m-v1", "\x1b[2J'); DROP TABLE releases; --");
  const Json lines = catalog_.log_after("m-v1", cursor)["lines"];
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0]["text"], " [2J'); DROP TABLE releases; --");
}

TEST_F(ThreeReleases, AFailedStageKeepsItsErrorAndAnInterruptedOneStaysPending) {
  const auto run_into = [&](Kind kind) {
    run_recorded_stage(*ledger_, "m-v1", {.name = "fetch"}, [&]() -> StageEnd { throw Error{kind, "too far off"}; });
  };
  EXPECT_TRUE(fails_with(Kind::check_failed, "fetch failed: too far off", [&] { run_into(Kind::check_failed); }));
  EXPECT_EQ(read_stages(*ledger_, "m-v1").front().error, "too far off");
  EXPECT_TRUE(fails_with(Kind::interrupted, "during fetch", [&] { run_into(Kind::interrupted); }));
  EXPECT_EQ(read_stages(*ledger_, "m-v1").front().status, "pending");
}

}  // namespace
}  // namespace slipway
