#include "base/json.h"

#include <nlohmann/json.hpp>

#include <limits>
#include <map>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/json_text.h"

namespace slipway {
namespace {

/// Each takes up to a hundred bytes, however short its text. Gemma 3's tokenizer.json has about two million.
constexpr std::size_t max_json_items = 10'000'000;

/// The numbers that some of a text's nulls stand for, by their place among all nulls.
using StandIns = std::map<std::size_t, double>;

/// The library's own builder searches an ordered object for every key, which takes minutes on a large vocabulary.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view origin, const StandIns& stand_ins) : origin_{origin}, stand_ins_{stand_ins}, open_(1) {}

  Json result() { return std::move(open_.front().values.front()); }

  bool null() override {
    const auto number = stand_ins_.find(nulls_++);
    return number == stand_ins_.end() ? add(nullptr) : add(number->second);
  }

  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*spelling*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }

  bool key(string_t& name) override {
    count_item();
    open_.back().keys.push_back(name);
    return true;
  }

  bool end_array() override { return add(close().values); }

  bool end_object() override {
    Parts parts = close();
    Json::object_t members;
    members.reserve(parts.keys.size());
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::unordered_map<std::string_view, Json*> seen{parts.keys.size(), &arena};
    for (std::size_t i = 0; i < parts.keys.size(); ++i) {
      Json*& value = seen[parts.keys[i]];
      if (value == nullptr) value = &members.Container::emplace_back(parts.keys[i], nullptr).second;
      *value = std::move(parts.values[i]);
    }
    return add(std::move(members));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);
    reason = reason.substr(0, reason.find("; last read"));
    throw Error{Kind::bad_input, "{}: not valid JSON: {}", origin_, reason.substr(0, 300)};
  }

 private:
  struct Parts {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  void count_item() {
    if (++items_ <= max_json_items) return;
    throw Error{Kind::bad_input, "{}: JSON has over {} keys and values", origin_, format_count(max_json_items)};
  }

  bool add(Json value) {
    count_item();
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > max_json_depth) {
      throw Error{Kind::bad_input, "{}: JSON is nested deeper than {} levels", origin_, max_json_depth};
    }
    open_.emplace_back();
    return true;
  }

  Parts close() {
    Parts parts = std::move(open_.back());
    open_.pop_back();
    return parts;
  }

  std::string_view origin_;
  const StandIns& stand_ins_;
  std::size_t nulls_ = 0;
  std::size_t items_ = 0;
  std::vector<Parts> open_;
};

Json parse(std::string_view text, std::string_view origin, const StandIns& stand_ins) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw Error{Kind::bad_input, "{}: not valid JSON: the text is UTF-16; save it as UTF-8", origin};
  }
  Builder builder{origin, stand_ins};
  Json::sax_parse(text, &builder);
  return builder.result();
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) { return parse(text, origin, {}); }

Json parse_python_json(std::string_view text, std::string_view origin) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  static const std::map<std::string_view, double> words{
      {"NaN", std::numeric_limits<double>::quiet_NaN()}, {"Infinity", infinity}, {"-Infinity", -infinity}};
  std::string strict;
  StandIns stand_ins;
  std::size_t nulls = 0;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::string_view token = next_json_token(text);
    strict.append(before.begin(), token.begin());
    const auto word = words.find(token);
    const std::string_view spelling = word == words.end() ? token : "null";
    if (word != words.end() && nulls < max_json_items) stand_ins[nulls] = word->second;
    if (spelling == "null") ++nulls;
    strict += spelling;
  }
  return parse(strict, origin, stand_ins);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace slipway
