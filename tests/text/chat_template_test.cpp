#include "text/chat_template.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <thread>

#include "support/errors.h"
#include "text/jinja/budget.h"

namespace slipway {
namespace {

SideFiles files_of(std::initializer_list<std::pair<std::string, std::string>> contents) {
  SideFiles files;
  for (const auto& [name, content] : contents) files[name] = bytes_in_memory(name, content);
  return files;
}

/// The rendering, with each literal piece between « and ».
std::string marked(const SideFiles& files, std::string_view messages = "[]", std::string_view variables = "null") {
  const Json more = parse_json(variables, "variables");
  std::string shown;
  for (const TextPiece& piece : ChatTemplate::load(files)->render(parse_json(messages, "messages"), true, &more)) {
    shown += piece.literal ? "«" + piece.text + "»" : piece.text;
  }
  return shown;
}

std::string run(const std::string& source, std::string_view messages = "[]") {
  return marked(files_of({{"chat_template.jinja", source}}), messages, R"({"u": " ab,c ", "d": {"k": "\n"}})");
}

testing::AssertionResult refuses(const std::string& source, std::string_view words) {
  return fails_with(Kind::bad_input, words, [&] { run(source); });
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(ChatTemplate, MarksFollowAUsersTextThroughEveryOperation) {
  const std::pair<std::string, std::string> cases[] = {
      {"'<' + u + '>'", "<« ab,c »>"},
      {"1 ~ u[1:3] ~ u[-2] ~ '!'", "1«abc»!"},
      {"('<' ~ u)[::-1]", "« c,ba »<"},
      {"('x ' ~ u ~ ' ') | trim", "x « ab,c»"},
      {"('<' ~ u).split(',') | join('+')", "<« ab»+«c »"},
      {"('<' ~ u).rsplit(none, 1)[1]", "«ab,c»"},
      {"u | replace('b', '<x>')", "« a»<x>«,c »"},
      {"'<x>'.replace('x', u)", "<« ab,c »>"},
      {"('x' ~ u) | upper", "X« AB,C »"},
      {"('x' ~ u) | title", "X« Ab,c »"},
      {"d | tojson", R"({"«k»": "«\n»"})"},
      {"d", R"({'«k»': '«\n»'})"},
      {"'<%s>' % u", "<« ab,c »>"},
      {"'<{}>'.format(u) | e", "&lt;« ab,c »&gt;"},
      {"(u | list)[1] * 2", "«aa»"},
      {"(d.k ~ u) | indent(1)", "\n « ab,c »"},
      {"strftime_now(u)", "« ab,c »"},
  };
  for (const auto& [expression, expected] : cases) EXPECT_EQ(run("{{ " + expression + " }}"), expected) << expression;
  EXPECT_EQ(run("{% macro m(x) %}<{{ x }}>{% endmacro %}{% set s %}{{ m(u) }}{% endset %}{{ s }}"), "<« ab,c »>");
}

TEST(ChatTemplate, OnlyAStandardRoleIsTheTemplatesOwnText) {
  EXPECT_EQ(run("{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}",
                R"([{"role": "assistant", "content": "user"}, {"role": "end", "content": ""}])"),
            "<|assistant|>«user»<|«end»|>");
}

TEST(ChatTemplate, LineEndingsAreReadAsJinjaReadsThem) {
  EXPECT_EQ(run("  {% if true %}\r\na\rb\r\n{% endif %}\r\n{{ 'c\r\n' }}\r\n\r\n"), "a\nb\nc\n\n");
}

TEST(ChatTemplate, ErrorsNameTheConstructAndTheLine) {
  EXPECT_TRUE(refuses("\n{% include 'x' %}", "chat_template.jinja: line 2: the statement 'include' is not supported"));
  EXPECT_TRUE(refuses("{#\n#}\n{{ u\n| wordwrap }}", "line 4: the filter 'wordwrap' is not supported"));
  EXPECT_TRUE(refuses("{{ u is filter }}", "line 1: the test 'filter' is not supported"));
  EXPECT_TRUE(refuses("{{ u.zfill(9) }}", "the method 'zfill' is not supported"));
  EXPECT_TRUE(refuses("{{ u | int(base=16) }}", "the argument 'base' is not supported"));
  EXPECT_TRUE(refuses("{{ '%5s' % u }}", "the format '%5' is not supported"));
  EXPECT_TRUE(refuses("{{ 2 ** 63 }}", "more than 64 bits"));
  EXPECT_TRUE(refuses("{% for x in u recursive %}{% endfor %}", "'recursive' loop"));
  EXPECT_TRUE(refuses("{% if u %}\n", "'endif' is missing"));
  EXPECT_TRUE(refuses("{% if u %}{% endfor %}", "'endfor' does not match"));
  EXPECT_TRUE(refuses("{% break %}", "outside a loop"));
  EXPECT_TRUE(refuses("\n\xff", "line 2: the text is not UTF-8"));
  EXPECT_TRUE(refuses("{{ d.missing.x }}", "'missing' is undefined"));
  EXPECT_TRUE(refuses("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"));
  EXPECT_EQ(run("{% if false %}{{ u | wordwrap }}{% endif %}ok"), "ok");
}

TEST(ChatTemplate, EveryTruncationRendersOrIsBadInput) {
  const std::string source =
      R"({#c#}{% raw %}{{{% endraw %}{%- macro m(a, b=1.5e3) -%}{{ {'\u00e9': [a, b]}['é'][::2] }})"
      R"({% endmacro %}{% for k, v in d | items if k is not none %}{{ m(*[v]) }}{% endfor %})";
  EXPECT_EQ(run(source), "{{['«\\n»']");
  for (std::size_t size = 0; size < source.size(); ++size) {
    try {
      run(source.substr(0, size));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Kind::bad_input);
    }
  }
}

TEST(ChatTemplate, DepthIsBounded) {
  for (const std::string_view opening : {"(", "[", "not ", "-", "1 if 1 else "}) {
    const std::string closing = opening == "(" ? ")" : (opening == "[" ? "]" : "");
    EXPECT_TRUE(refuses("{{ " + repeated(opening, 50'000) + "1" + repeated(closing, 50'000) + " }}", "deeper than"));
  }
  EXPECT_TRUE(refuses("{{ 1" + repeated(" + 1", 100'000) + " }}", "operations deep"));
  EXPECT_TRUE(refuses(repeated("{% if 1 %}", 50'000), "deeper than"));
  EXPECT_TRUE(refuses("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses deeper than"));
  EXPECT_TRUE(refuses("{{ u | map(*(['map'] * 100000)) }}", "map has more than"));
}

TEST(ChatTemplate, WorkAndMemoryAreBounded) {
  const auto looped = [](const std::string& step, const std::string& after = "") {
    return "{% set n = namespace(x=['a'], s='a') %}{% for i in range(100000) %}" + step + "{% endfor %}" + after;
  };
  EXPECT_TRUE(refuses(looped("{% set n.x = [n.x] %}"), "nested deeper than"));
  EXPECT_TRUE(refuses(looped("{% set n.x = [n.x].count %}"), "nested deeper than"));
  EXPECT_TRUE(refuses(looped("{% set n.s = n.s + n.s %}"), "a text grows beyond"));
  EXPECT_TRUE(refuses(looped("{% set n.x = n.x + n.x %}"), "needs more than 512 MiB"));
  for (const std::string& endless :
       {looped("{% for j in range(100000) %}{% endfor %}"),
        looped("{% if i > 99 %}{% break %}{% endif %}{% set n.x = [n.x, n.x] %}", "{{ n.x == n.x }}")}) {
    const jinja::Budget budget;
    jinja::spend(jinja::max_steps - 1'000'000);  // Under the sanitizers all of them would take minutes.
    EXPECT_TRUE(refuses(endless, "steps"));
  }
  EXPECT_EQ(run("{{ 1 }}"), "1") << "the next rendering has a budget of its own";
}

TEST(ChatTemplate, RendersOnManyThreadsAtOnce) {
  const auto shared = ChatTemplate::load(files_of(
      {{"chat_template.jinja",
        "{% set n = namespace(s=0) %}{% for i in range(9999) %}{% set n.s = n.s + 1 %}{% endfor %}{{ n.s }}"}}));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] { EXPECT_EQ(joined(shared->render(Json::array(), false)), "9999"); }};
  }
}

TEST(ChatTemplate, FilesWinOverTheConfig) {
  SideFiles files = files_of({{"tokenizer_config.json", R"({"chat_template": "config"})"}});
  EXPECT_EQ(chat_template_source(files), "config");
  files.merge(files_of({{"chat_template.jinja", "file\n"}, {"additional_chat_templates/tool_use.jinja", "tools"}}));
  EXPECT_EQ(chat_template_source(files), "file\n");
  EXPECT_EQ(marked(files), "file");
  EXPECT_EQ(marked(files, "[]", R"({"tools": []})"), "tools");
}

TEST(ChatTemplate, AModelMayHaveNone) {
  EXPECT_FALSE(chat_template_source({}));
  EXPECT_FALSE(ChatTemplate::load(files_of({{"tokenizer_config.json", R"({"chat_template": null})"}})));
}

TEST(ChatTemplate, SpecialTokensAreTheTemplatesOwnUnlessARequestSetsThem) {
  const SideFiles files = files_of({{"tokenizer_config.json", R"({"chat_template": "{{ bos_token }}{{ eos_token }}",
      "bos_token": {"content": "<s>"}, "eos_token": "</s>", "added_tokens_decoder": {}})"},
                                    {"special_tokens_map.json", R"({"eos_token": "outdated"})"}});
  EXPECT_EQ(marked(files), "<s></s>");
  EXPECT_EQ(marked(files, "[]", R"({"eos_token": "x"})"), "<s>«x»");
}

TEST(ChatTemplate, WrongTypesAreBadInput) {
  const auto refuses_config = [](const std::string& config, std::string_view words) {
    return fails_with(Kind::bad_input, words, [&] { marked(files_of({{"tokenizer_config.json", config}})); });
  };
  EXPECT_TRUE(refuses_config("[]", "expected a JSON object"));
  EXPECT_TRUE(refuses_config(R"({"chat_template": 1})", "'chat_template' must be"));
  EXPECT_TRUE(refuses_config(R"({"chat_template": ["x"]})", "'chat_template' must be"));
  EXPECT_TRUE(refuses_config(R"({"chat_template": [{"name": "rag", "template": ""}]})", "named 'default'"));
  const SideFiles files = files_of({{"chat_template.jinja", ""}});
  EXPECT_TRUE(fails_with(Kind::bad_input, "array of objects", [&] { marked(files, "[1]"); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "must be an object", [&] { marked(files, "[]", "1"); }));
  EXPECT_TRUE(fails_with(Kind::bad_input, "cannot be set", [&] { marked(files, "[]", R"({"messages": []})"); }));
}

}  // namespace
}  // namespace slipway
