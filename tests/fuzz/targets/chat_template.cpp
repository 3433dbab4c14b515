#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include "fuzz/harness.h"
#include "text/jinja/budget.h"

namespace slipway::fuzz {
namespace {

/// Has the variables that tests/e2e/data/jinja_cases.txt uses.
constexpr std::string_view usual_request = R"({
  "messages": [{"role": "user", "content": " Hi\n"}, {"role": "assistant", "content": "<think>a</think>é"}],
  "chat_template_kwargs": {"text": " Straße-ΟΔΟΣ \"q\" 日本\r\n<b>&", "numbers": [3, 1, 4, 1], "data": {"b": [2.0, null]},
                           "people": [{"name": "b", "age": 30, "pet": {"kind": "cat"}}, {"name": "A", "age": 4}]}})";

}  // namespace

/// The input is a template, and then perhaps other files of the model, and a request.json.
void run(std::string_view input) {
  static const Json usual = parse_json(usual_request, "request");
  SideFiles files = files_in(input, "chat_template.jinja");
  if (files.at("chat_template.jinja")->size() == 0) files.erase("chat_template.jinja");
  const auto given = files.find("request.json");
  const Json request = given == files.end() ? Json{} : parse_json(read_all(*given->second), "request");
  const auto member = [&](const char* key) -> const Json& { return request.contains(key) ? request[key] : usual[key]; };
  const std::optional<ChatTemplate> loaded = ChatTemplate::load(files);
  if (!loaded) return;

  // With little of the budget left a loop without end is cut short, and work that it does not count stands out.
  const jinja::Budget budget;
  jinja::spend(jinja::max_steps - 100'000);
  loaded->render(member("messages"), true, &member("chat_template_kwargs"));
}

}  // namespace slipway::fuzz
