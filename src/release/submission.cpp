#include "release/submission.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/byte_source.h"
#include "base/environment.h"
#include "base/field.h"
#include "base/strings.h"
#include "chat/engine_choice.h"
#include "release/form.h"
#include "release/submission_chat.h"

namespace slipway {
namespace {

constexpr std::size_t max_label_bytes = 200;
constexpr std::size_t max_variants = 16;
constexpr std::size_t max_variant_name_bytes = 40;
constexpr std::size_t max_submission_fields = 200;

std::string list_field_problems(const std::vector<FieldProblem>& problems) {
  std::string lines;
  for (const FieldProblem& problem : problems) lines += fmt::format("\n  {}: {}", problem.field, problem.message);
  return lines;
}

bool path_is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// What is on this machine becomes an absolute path, and what may be a Hub name or an address stays as it is.
std::string locate_source(const std::string& source, const SubmissionRules& rules) {
  const std::filesystem::path& base = rules.base;
  if (base.empty() || source.contains("://")) return source;
  const std::optional<std::string> home = source.starts_with("~/") ? environment_value({"HOME"}) : std::nullopt;
  const std::filesystem::path path =
      std::filesystem::absolute(home ? *home / std::filesystem::path{source.substr(2)} : base / source);
  if (path_is_there(path)) return std::filesystem::weakly_canonical(path.parent_path()) / path.filename();
  if (source.starts_with('.') || source.starts_with('/') || home) {
    // "absent/../model" must not turn into a folder that exists.
    const std::filesystem::path missing = path_is_there(path.lexically_normal()) ? path : path.lexically_normal();
    if (rules.allows_missing_paths) return missing;
    throw Error{Kind::not_found, "{} does not exist", missing};
  }
  return source;
}

class SubmissionReader {
 public:
  SubmissionReader(Form& form, const SubmissionRules& rules) : form_{form}, rules_{rules} {}

  Submission read() {
    read_model();
    submission_.name = label("model_name").value_or(default_model_name(submission_.source));
    submission_.group = label("model_group");
    submission_.developer = label("developer_uid");
    read_gates();
    read_target();
    form_.section("variants", [&](Form& variants) { read_variants(variants); });
    read_engine();
    submission_.replicas = form_.integer("replicas", 1, max_replicas).value_or(1);
    if (const auto reward = form_.text("reward_repo")) {
      submission_.reward = ascii_lowered(*reward) == "default" ? "default" : source("reward_repo", *reward);
      if (submission_.reward == "default" && !rules_.has_default_reward) {
        form_.complain("reward_repo", "is 'default', but the platform was started without --default-reward");
      }
    }
    submission_.chat = read_chat_settings(form_);
    return submission_;
  }

 private:
  std::string source(std::string_view field, std::string value, bool is_used = true) {
    form_.attempt(field, [&] {
      if (value.empty()) throw Error{Kind::bad_input, "is empty; give a folder, a file, a Hub name or s3://..."};
      if (value.contains('\0')) throw Error{Kind::bad_input, "has a zero byte in it"};
      if (!is_used) return;
      value = locate_source(value, rules_);
      if (rules_.check) rules_.check(field, value);
    });
    return value;
  }

  void read_model() {
    const bool is_used = rules_.needs_model;
    if (!form_.has("model_repo") && is_used) {
      form_.complain("model_repo", "is missing; it is the model's folder, file, Hub name or s3:// address");
    }
    if (const auto model = form_.text("model_repo")) submission_.source = source("model_repo", *model, is_used);
    SourceOptions& options = submission_.source_options;
    if (const auto lora = form_.text("lora")) options.lora = source("lora", *lora, is_used);
    for (const std::string& other : form_.texts("average").value_or(std::vector<std::string>{})) {
      options.average.push_back(source("average", other, is_used));
    }
    options.master_weights = form_.flag("master_weights").value_or(false);
    options.step = form_.text("step").transform(ascii_lowered);
    if (options.step && options.step != "latest" && !is_digits(*options.step)) {
      form_.complain("step", fmt::format("must be a whole number or 'latest', not {}", json_quoted(*options.step)));
    }
  }

  std::optional<std::string> label(std::string_view field) {
    std::optional<std::string> text = form_.text(field);
    const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7F; };
    if (text && (text->empty() || text->size() > max_label_bytes || std::ranges::any_of(*text, is_control))) {
      form_.complain(field, fmt::format("must be one line of 1 to {} bytes", max_label_bytes));
    }
    return text;
  }

  void read_gates() {
    form_.section("gates", [&](Form& gates) {
      submission_.limits.max_kl = gates.number("max_kl", 0, 1e6);
      submission_.max_p95_latency_s = gates.number("max_p95_latency_s", 0, 1e6);
      submission_.min_family_friendly_score = gates.number("min_family_friendly_score", 0, 1);
    });
  }

  void read_target() {
    const std::optional<std::string> target = form_.text("target");
    const std::optional<std::string> max_size = form_.text("max_size");
    form_.attempt("max_size", [&] { submission_.limits.max_bytes = max_size.transform(parse_bytes); });
    form_.attempt("target", [&] {
      if (target) submission_.target = parse_target(ascii_lowered(*target));
      const TypeLimits& limits = submission_.limits;
      if (needs_choice(submission_.target) && !limits.max_kl && !limits.max_bytes) {
        throw Error{Kind::bad_input,
                    "gguf:auto needs a limit to choose by: gates.max_kl (--max-kl X) or max_size (--max-size SIZE)"};
      }
      check_limits(submission_.target, limits);
      if (submission_.target.format == Target::Format::onnx) {
        throw Error{
            Kind::bad_input,
            "Slipway's server does not run {0}; ship a gguf: type, and have {0} as a variant or write it with "
            "`slipway convert SOURCE OUT --to {0} --verify`, and load it with ONNX Runtime or onnxruntime-genai",
            target_name(submission_.target)};
      }
    });
  }

  void read_variants(Form& variants) {
    const std::vector<std::string> names = variants.names();
    if (names.size() > max_variants) form_.complain("variants", fmt::format("may have at most {}", max_variants));
    for (const std::string& name : names) {
      const std::optional<std::string> target = variants.text(name);
      if (!target) continue;
      variants.attempt(name, [&] { submission_.variants[name] = read_variant(name, *target); });
    }
  }

  void read_engine() {
    submission_.engine = form_.text("engine");
    if (!submission_.engine) return;
    std::string& engine = *submission_.engine;
    form_.attempt("engine", [&] {
      if (!engine.contains("://")) engine = ascii_lowered(engine);
      check_engine_name(engine);
      if (rules_.check) rules_.check("engine", engine);
    });
  }

  Form& form_;
  const SubmissionRules& rules_;
  Submission submission_;
};

bool has_too_many_fields(const Json& value) {
  return value.is_structured() &&
         (value.size() > max_submission_fields || std::ranges::any_of(value, has_too_many_fields));
}

}  // namespace

SubmissionError::SubmissionError(std::string_view origin, std::vector<FieldProblem> problems)
    : Error{Kind::bad_input, "{}: {} to fix:{}", origin,
            problems.size() == 1 ? "a field" : fmt::format("{} fields", problems.size()),
            list_field_problems(problems)},
      problems_{std::make_shared<const std::vector<FieldProblem>>(std::move(problems))} {}

std::string default_model_name(const std::string& source) {
  if (!path_is_there(source)) return source;
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::absolute(source).lexically_normal();
  if (std::filesystem::is_directory(path, ignored)) return (path.has_filename() ? path : path.parent_path()).filename();
  const std::string file = path.filename();
  return file.starts_with("model.") || file.starts_with("pytorch_model.") ? path.parent_path().filename() : path.stem();
}

Target read_variant(std::string_view name, std::string_view target) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (name.empty() || name.size() > max_variant_name_bytes || !std::ranges::all_of(name, is_plain)) {
    throw Error{Kind::bad_input, "a variant's name is its folder, so it must be 1 to {} letters, digits, - or _",
                max_variant_name_bytes};
  }
  if (name == "additional_chat_templates") throw Error{Kind::bad_input, "{} is a folder of the model itself", name};
  const Target parsed = parse_target(ascii_lowered(target));
  if (needs_choice(parsed)) throw Error{Kind::bad_input, "a variant needs a fixed type, such as gguf:q4_k_m"};
  return parsed;
}

Submission read_submission(const Json& document, std::string_view origin, const SubmissionRules& rules) {
  if (!document.is_object()) {
    throw Error{Kind::bad_input, "{}: {}; a submission is a set of fields, such as `model_repo: ./my-model`", origin,
                document.is_null() ? "is empty" : "has no fields"};
  }
  if (has_too_many_fields(document)) {
    throw Error{Kind::bad_input, "{}: no part of a submission has more than {} entries", origin, max_submission_fields};
  }
  std::vector<FieldProblem> problems;
  Form form{document, "", problems};
  Submission submission = SubmissionReader{form, rules}.read();
  form.complain_of_unknown_fields();
  if (!problems.empty()) throw SubmissionError{origin, std::move(problems)};
  return submission;
}

Submission read_submission_file(const std::filesystem::path& path, bool needs_model) {
  const Json document = parse_submission_text(read_all(*open_file(path)), path.native());
  return read_submission(document, path.native(),
                         {.base = std::filesystem::absolute(path).parent_path(), .needs_model = needs_model});
}

Json submission_json(const Submission& submission) {
  const SourceOptions& source = submission.source_options;
  Json variants = Json::object();
  for (const auto& [name, target] : submission.variants) variants[name] = target_name(target);
  Json document{{"model_name", submission.name.empty() ? Json{} : Json(submission.name)},
                {"model_repo", submission.source.empty() ? Json{} : Json(submission.source)},
                {"model_group", submission.group},
                {"developer_uid", submission.developer},
                {"step", source.step},
                {"lora", source.lora},
                {"average", source.average.empty() ? Json{} : Json(source.average)},
                {"master_weights", source.master_weights ? Json(true) : Json{}},
                {"target", target_name(submission.target)},
                {"max_size", submission.limits.max_bytes},
                {"variants", variants.empty() ? Json{} : variants},
                {"engine", submission.engine},
                {"replicas", submission.replicas},
                {"reward_repo", submission.reward},
                {"gates", given_fields({{"max_kl", submission.limits.max_kl},
                                        {"max_p95_latency_s", submission.max_p95_latency_s},
                                        {"min_family_friendly_score", submission.min_family_friendly_score}})}};
  document.update(chat_settings_json(submission.chat));
  return given_fields(document);
}

}  // namespace slipway
