#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <array>
#include <set>

#include "arena/csv.h"
#include "arena/json_records.h"
#include "arena/prompts.h"
#include "support/chance.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace slipway {
namespace {

std::vector<Opening> prompts_in(const std::string& name, const std::string& content) {
  const TemporaryFolder folder;
  return read_prompts_file(folder.write(name, content));
}

TEST(CsvReader, GivesTheSameRowsHoweverTheTextIsCut) {
  const std::string text = "a,b\r\n\"x,\"\"1\"\"\r\ny\",2\r\n\r3,\"\"\n4,last";
  const std::vector<std::vector<std::string>> expected{{"x,\"1\"\r\ny", "2"}, {""}, {"3", ""}, {"4", "last"}};
  for (std::size_t size = 1; size <= text.size(); ++size) {
    std::vector<std::vector<std::string>> rows;
    CsvReader reader{{.keys = {"a", "b"}}, [&](auto cells) { rows.emplace_back(cells.begin(), cells.end()); }};
    for (std::size_t at = 0; at < text.size(); at += size) reader.push(std::string_view{text}.substr(at, size));
    reader.finish();
    EXPECT_EQ(rows, expected) << size;
  }
}

TEST(JsonRecordReader, GivesTheSameObjectsHoweverTheTextIsCut) {
  const std::string text = R"([{"a": "}\\", "b": {"c": "\"{"}},  {"d": []}])";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    Json records = Json::array();
    JsonRecordReader reader{[&](const Json& record) { records.push_back(record); }};
    for (std::size_t at = 0; at < text.size(); at += size) reader.push(std::string_view{text}.substr(at, size));
    reader.finish();
    EXPECT_EQ(records, Json::parse(text)) << size;
  }
}

TEST(CsvText, NoCellStartsAFormula) {
  for (const std::string text : {"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "'=1", "'\r"}) {
    EXPECT_EQ(csv_text_cell(text), "\"'" + text + '"');
    EXPECT_EQ(without_formula_guard("'" + text), text);
  }
  EXPECT_EQ(csv_text_cell("'tis \"so\""), R"("'tis ""so""")");
}

TEST(Prompts, EveryFormGivesTheSameOpenings) {
  const std::vector<Opening> expected{{.messages = {{"user", "Hi, Zoë"}}}, {.messages = {{"user", "Why?"}}}};
  const std::pair<const char*, const char*> files[] = {
      {"p.txt", "\uFEFFHi, Zoë\r\n\r\n  Why? \r\n"},
      {"p.CSV", "My prompts;\r\n;\r\nID;Prompt\r\n1;Hi, Zoë\r\n;\r\n2;Why?"},
      {"p.csv", "prompt\nHi, Zoë\n\"Why?\"\n"},
      {"p.csv", "```csv\nprompt\nHi, Zoë\nWhy?\n```\n"},
      {"p.txt", "```text\nHi, Zoë\nWhy?\n```"},
      {"p.json", "```json\n[\"Hi, Zoë\", \"Why?\"]\n```\n"},
      {"p.txt", "\n```\n{\"prompt\": \"Hi, Zoë\"}\n{\"prompt\": \"Why?\"}\n```\n"},
      {"p.tsv", "question\ttopic\nHi, Zoë\tx\nWhy?\ty\n"},
      {"p.json", R"(["Hi, Zoë", {"Prompt": "Why?"}])"},
      {"p.jsonl", "[\n\"Hi, Zoë\",\n\"Why?\"\n]"},
      {"p.json", R"({"prompts": [[{"role": "user", "content": "Hi, Zoë"}], {"turns": ["Why?", "And?"]}]})"},
      {"p.jsonl", "{\"conversations\": [{\"from\": \"human\", \"value\": \"Hi, Zoë\"}]}\n\n\"Why?\""},
      {"p", "{\"prompt\": \"Hi, Zoë\"}\n{\"instruction\": \"Why?\", \"input\": \"\"}\n"}};
  for (const auto& [name, content] : files) EXPECT_TRUE(prompts_in(name, content) == expected) << content;
}

TEST(Prompts, CodeWithinAPromptStays) {
  const std::vector<Opening> expected{{.messages = {{"user", "```ls```"}}}, {.messages = {{"user", "```sh\nls"}}}};
  EXPECT_TRUE(prompts_in("p.csv", "prompt\n```ls```\n\"```sh\nls\"\n") == expected);
}

TEST(Prompts, ErrorsNameTheCause) {
  const std::array<const char*, 3> files[] = {{"p.txt", " \n", "has no prompts"},
                                              {"p.txt", "a\nZo\xEB\n", "line 2 is not UTF-8"},
                                              {"p.csv", "a,b\n1,2\n", "no column named prompt"},
                                              {"p.csv", "id,prompt\n1,Hi, you\n", "line 2: has more cells"},
                                              {"p.jsonl", "\"a\"\n{\"promt\": \"b\"}", "line 2: "},
                                              {"p.json", R"([[{"role": "cat", "content": ""}]])", "system, user or"}};
  for (const auto& file : files) {
    EXPECT_TRUE(fails_with(Kind::bad_input, file[2], [&] { prompts_in(file[0], file[1]); })) << file[1];
  }
}

TEST(Prompts, TheBuiltInOnesAreDistinctAndEndWithTheUser) {
  std::set<std::string> seen;
  for (const Opening& opening : built_in_prompts()) {
    EXPECT_EQ(opening.messages.back().role, "user");
    EXPECT_TRUE(read_opening(Field::parse("", dump_json(opening_json(opening)))) == opening);
    seen.insert(transcript(opening));
  }
  EXPECT_EQ(seen.size(), 100);
}

TEST(CsvProperty, WrittenCellsAreReadBackInAnyPieces) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Chance chance{seed};
    std::vector<std::string> written(2 * chance.below(5));
    std::string text = "a,b\n";
    for (std::size_t i = 0; i < written.size(); ++i) {
      written[i] = chance.text(5);
      text += csv_text_cell(written[i]) + (i % 2 == 0 ? "," : chance.one_of(std::array{"\n", "\r\n", "\r"}));
    }
    std::vector<std::string> read_back;
    CsvReader reader{{.keys = {"a", "b"}}, [&](auto cells) {
                       for (const std::string_view cell : cells) read_back.emplace_back(without_formula_guard(cell));
                     }};
    for (std::size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + chance.below(12);
      reader.push(std::string_view{text}.substr(at, size));
    }
    reader.finish();
    ASSERT_EQ(read_back, written) << seed;
  }
}

}  // namespace
}  // namespace slipway
