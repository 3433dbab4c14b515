#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "chat/settings.h"
#include "convert/source.h"
#include "convert/target.h"
#include "jobs/choose_type.h"

namespace slipway {

/// What is to be released, and how it is served.
struct Submission {
  std::string source;  ///< model_repo
  SourceOptions source_options;
  std::string name;
  std::optional<std::string> group;
  std::optional<std::string> developer;
  Target target{.format = Target::Format::gguf, .type = "q8_0"};
  TypeLimits limits;  ///< `max_kl` is also the gate of the verify stage.
  std::map<std::string, Target> variants;
  std::optional<std::string> engine;
  std::size_t replicas = 1;
  std::optional<std::string> reward;  ///< A SOURCE, or "default".
  ChatSettings chat;
  std::optional<double> max_p95_latency_s;
  std::optional<double> min_family_friendly_score;
};

inline constexpr std::size_t max_replicas = 256;

struct FieldProblem {
  std::string field;  ///< "generation_params.top_k"
  std::string message;
};

/// bad_input that lists all that is wrong with a submission, a line for each field.
class SubmissionError : public Error {
 public:
  SubmissionError(std::string_view origin, std::vector<FieldProblem> problems);
  const std::vector<FieldProblem>& problems() const { return *problems_; }

 private:
  std::shared_ptr<const std::vector<FieldProblem>> problems_;
};

struct SubmissionRules {
  /// Paths that exist, relative to this folder, become absolute, and one that is missing is a problem. Empty leaves
  /// every source as it is.
  std::filesystem::path base;
  bool allows_missing_paths = false;  ///< They are left for the fetch stage to report.
  bool needs_model = true;            ///< `serve --config` is given its model apart.
  bool has_default_reward = true;
  /// Sees each SOURCE, and the engine, with its field's name. What it throws becomes that field's problem.
  std::function<void(std::string_view field, const std::string& value)> check;
};

/// A Hub name as it is, a folder's name, or a file's without its extension. A file with one of the names that every
/// model's weights have takes its folder's.
std::string default_model_name(const std::string& source);

/// Reads YAML or JSON, in any encoding that user_text takes. YAML's scalars stay strings, so that `1.10` can be a name;
/// read_submission takes a number or a flag in either form.
Json parse_submission_text(std::string_view bytes, std::string_view origin);

/// The target of a variant. Throws bad_input if it or the name will not do.
Target read_variant(std::string_view name, std::string_view target);

/// Throws SubmissionError.
Submission read_submission(const Json& document, std::string_view origin, const SubmissionRules& rules = {});

/// Paths in it are relative to the file.
Submission read_submission_file(const std::filesystem::path& path, bool needs_model = true);

/// What read_submission reads back as the same submission. What is not set is left out.
Json submission_json(const Submission& submission);

}  // namespace slipway
