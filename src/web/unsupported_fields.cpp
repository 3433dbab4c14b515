#include "web/unsupported_fields.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/format.h"

namespace slipway {
namespace {

struct Unsupported {
  std::string_view name;
  std::string_view harmless;  ///< A JSON list of the values that ask for nothing, which many clients always send.
  std::string_view way_out = "leave it out";
  bool Honoured::* unless = nullptr;
};

constexpr std::string_view needs_engine =
    "send it to /v1/chat/completions of a model that is served with --engine llama-server or --engine URL";
constexpr std::string_view no_functions = "use 'tools', with --engine llama-server or --engine URL";
constexpr std::string_view no_constraints = "use 'response_format', with --engine llama-server or --engine URL";
constexpr std::string_view other_penalties = "use 'frequency_penalty' or 'presence_penalty'";
constexpr std::string_view other_cuts = "use 'top_k', 'top_p' or 'min_p'";

constexpr Unsupported unsupported[] = {
    {"tools", "[[]]", needs_engine, &Honoured::tools},
    {"functions", "[[]]", no_functions},
    {"tool_choice", R"(["none", "auto"])", needs_engine, &Honoured::tools},
    {"function_call", R"(["none", "auto"])", no_functions},
    {"response_format", R"([{"type": "text"}])", needs_engine, &Honoured::response_format},
    {"grammar", R"([""])", no_constraints},
    {"json_schema", "[]", no_constraints},
    {"structured_outputs", "[]", no_constraints},
    {"guided_json", "[]", no_constraints},
    {"guided_regex", "[]", no_constraints},
    {"guided_choice", "[]", no_constraints},
    {"guided_grammar", "[]", no_constraints},
    {"modalities", R"([["text"]])"},
    {"audio", "[]"},
    {"web_search_options", "[]"},
    {"reasoning_effort", R"(["none"])", "give the template's own variable in 'chat_template_kwargs'"},
    {"echo", "[false]"},
    {"suffix", R"([""])"},
    {"prompt_logprobs", "[]"},
    {"continue_final_message", "[false]", "put the prompt from /apply-template to /v1/completions"},
    {"chat_template", "[]", "format the prompt yourself for /v1/completions"},
    {"memory", R"([""])", "put it in the prompt", &Honoured::memory},
    {"repetition_penalty", "[1]", other_penalties},
    {"repeat_penalty", "[1]", other_penalties},
    {"dry_multiplier", "[0]", other_penalties},
    {"typical_p", "[1]", other_cuts},
    {"mirostat", "[0]", other_cuts},
    {"xtc_probability", "[0]", other_cuts},
    {"use_beam_search", "[false]", "use 'best_of'"},
    {"min_tokens", "[0]", "use 'ignore_eos'"},
    {"n_predict", "[-1]", "use 'max_tokens'"},
    {"n_probs", "[0]", "use 'logprobs'"},
    {"stop_token_ids", "[[]]", "give the tokens' spellings in 'stop'"},
    {"bad_words", "[[]]", "use 'logit_bias'"},
    {"allowed_token_ids", "[]", "use 'logit_bias'"},
    {"include_stop_str_in_output", "[false]"},
    {"skip_special_tokens", "[true]", "read them from 'logprobs'"},
    {"truncate_prompt_tokens", "[]", "use 'max_input_tokens'"},
};

}  // namespace

void refuse_unsupported_fields(const Field& body, const Honoured& honoured) {
  for (const auto& [name, harmless, way_out, unless] : unsupported) {
    const Field field = body[name];
    if (!field || (unless != nullptr && honoured.*unless)) continue;
    const Json allowed = parse_json(harmless, name);
    if (!std::ranges::contains(allowed.get_ref<const Json::array_t&>(), field.json())) {
      field.fail(fmt::format("is not supported here; {}", way_out));
    }
  }
}

}  // namespace slipway
