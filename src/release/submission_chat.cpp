#include "release/submission_chat.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace slipway {
namespace {

constexpr std::int64_t max_setting_tokens = 1 << 20;

constexpr std::pair<const char*, std::string Formatter::*> formatter_fields[] = {
    {"memory_template", &Formatter::memory_template},
    {"prompt_template", &Formatter::prompt_template},
    {"bot_template", &Formatter::bot_template},
    {"user_template", &Formatter::user_template},
    {"response_template", &Formatter::response_template}};

std::optional<Formatter> read_formatter_fields(Form& submission, std::string_view name) {
  std::optional<Formatter> formatter;
  submission.section(name, [&](Form& form) {
    formatter.emplace();
    for (const auto& [field, member] : formatter_fields) {
      if (auto text = form.text(field)) (*formatter).*member = std::move(*text);
      if (const auto problem = template_problem(field, (*formatter).*member)) form.complain(field, *problem);
    }
    formatter->truncate_by_message = form.flag("truncate_by_message").value_or(false);
  });
  return formatter;
}

Json formatter_fields_json(const std::optional<Formatter>& formatter) {
  if (!formatter) return nullptr;
  Json fields;
  for (const auto& [field, member] : formatter_fields) fields[field] = (*formatter).*member;
  fields["truncate_by_message"] = formatter->truncate_by_message;
  return fields;
}

GenerationParams read_generation_params(Form& form) {
  const auto no_limit_as_zero = [](std::int64_t count) -> std::size_t { return std::max<std::int64_t>(count, 0); };
  GenerationParams params{.temperature = form.number("temperature", 0, 100),
                          .top_p = form.number("top_p", 0, 1),
                          .min_p = form.number("min_p", 0, 1),
                          .top_k = form.integer("top_k", -1, INT32_MAX).transform(no_limit_as_zero),
                          .presence_penalty = form.number("presence_penalty", -2, 2),
                          .frequency_penalty = form.number("frequency_penalty", -2, 2),
                          .stopping_words = form.texts("stopping_words"),
                          .max_input_tokens = form.integer("max_input_tokens", 1, max_setting_tokens),
                          .max_output_tokens = form.integer("max_output_tokens", 1, max_setting_tokens),
                          .best_of = form.integer("best_of", 1, max_best_of)};
  const auto is_unfit = [](const std::string& word) { return word.empty() || word.size() > max_stop_bytes; };
  if (const auto& words = params.stopping_words;
      words && (words->size() > max_stop_strings || std::ranges::any_of(*words, is_unfit))) {
    form.complain("stopping_words",
                  fmt::format("must be at most {} texts of 1 to {} bytes each", max_stop_strings, max_stop_bytes));
  }
  // Older Chaiverse submissions spell out the value that does nothing.
  if (form.number("repetition_penalty", 0, 100).value_or(1) != 1) {
    form.complain("repetition_penalty", "is not supported; use frequency_penalty or presence_penalty");
  }
  return params;
}

}  // namespace

ChatSettings read_chat_settings(Form& submission) {
  ChatSettings settings{.formatter = read_formatter_fields(submission, "formatter"),
                        .reward_formatter = read_formatter_fields(submission, "reward_formatter"),
                        .reward_max_tokens = submission.integer("reward_max_token_input", 1, max_setting_tokens)};
  submission.section("generation_params", [&](Form& form) {
    settings.generation = read_generation_params(form);
    // Chaiverse takes it in either place.
    const auto reward_tokens = form.integer("reward_max_token_input", 1, max_setting_tokens);
    if (!settings.reward_max_tokens) settings.reward_max_tokens = reward_tokens;
  });
  return settings;
}

Json chat_settings_json(const ChatSettings& settings) {
  const GenerationParams& params = settings.generation;
  return {{"generation_params", given_fields({{"temperature", params.temperature},
                                              {"top_p", params.top_p},
                                              {"min_p", params.min_p},
                                              {"top_k", params.top_k},
                                              {"presence_penalty", params.presence_penalty},
                                              {"frequency_penalty", params.frequency_penalty},
                                              {"stopping_words", params.stopping_words},
                                              {"max_input_tokens", params.max_input_tokens},
                                              {"max_output_tokens", params.max_output_tokens},
                                              {"best_of", params.best_of}})},
          {"formatter", formatter_fields_json(settings.formatter)},
          {"reward_formatter", formatter_fields_json(settings.reward_formatter)},
          {"reward_max_token_input", settings.reward_max_tokens}};
}

Json given_fields(const Json& object) {
  Json given;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (!member->is_null()) given[member.key()] = *member;
  }
  return given;
}

}  // namespace slipway
