#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include "arena/labels.h"
#include "base/field.h"
#include "base/user_text.h"
#include "release/submission.h"

namespace slipway {
namespace {

constexpr std::size_t max_submission_bytes = 1'000'000;
/// Aliases can repeat a node without end, so the limit is on what they expand to.
constexpr std::size_t max_submission_nodes = 2000;
constexpr std::size_t max_submission_depth = 20;

class YamlToJson {
 public:
  explicit YamlToJson(std::string_view origin) : origin_{origin} {}

  Json convert(const YAML::Node& node, std::size_t depth = 0) {
    bytes_ += node.Scalar().size();
    if (++nodes_ > max_submission_nodes || depth > max_submission_depth || bytes_ > max_submission_bytes) {
      throw Error{Kind::bad_input, "{}: is larger or more deeply nested than any submission", origin_};
    }
    if (node.IsScalar()) return node.Scalar();
    if (node.IsMap()) return convert_map(node, depth);
    if (!node.IsSequence()) return nullptr;
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(convert(item, depth + 1));
    return list;
  }

 private:
  Json convert_map(const YAML::Node& node, std::size_t depth) {
    Json object = Json::object();
    for (const auto& member : node) {
      const std::string& key = member.first.Scalar();
      if (object.contains(key)) {
        throw Error{Kind::bad_input, "{}: line {} gives {} a second time; keep one", origin_,
                    member.first.Mark().line + 1, json_quoted(key)};
      }
      object[key] = convert(member.second, depth + 1);
    }
    if (!object.contains("<<") || !object["<<"].is_object()) return object;
    Json merged = object["<<"];
    object.erase("<<");
    merged.update(object);
    return merged;
  }

  std::string_view origin_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

Json parse_yaml_submission(const std::string& text, std::string_view origin) {
  try {
    Json document;
    for (const YAML::Node& node : YAML::LoadAll(text)) {
      if (node.IsNull()) continue;
      if (!document.is_null()) throw Error{Kind::bad_input, "{}: holds several documents; submit one a file", origin};
      document = YamlToJson{origin}.convert(node);
    }
    return document;
  } catch (const YAML::Exception& failure) {
    throw Error{Kind::bad_input,
                "{}: is neither YAML nor JSON at line {}, column {}: {}. Indent with spaces, and put a template or any "
                "text with a colon in double quotes{}",
                origin,
                failure.mark.line + 1,
                failure.mark.column + 1,
                failure.msg,
                text.contains("\u00A0") ? ". It has no-break spaces, which YAML takes for letters" : ""};
  }
}

}  // namespace

Json parse_submission_text(std::string_view bytes, std::string_view origin) {
  if (bytes.size() > max_submission_bytes) {
    throw Error{Kind::bad_input, "{}: a submission may have at most {}", origin, format_bytes(max_submission_bytes)};
  }
  const std::string text = with_line_feeds(user_text(bytes, origin));
  // YAML has no surrogate pairs, which is how JSON writers escape emoji.
  return Json::accept(text) ? parse_json(text, origin) : parse_yaml_submission(text, origin);
}

}  // namespace slipway
