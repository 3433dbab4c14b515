#include "arena/json_records.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/error_context.h"

namespace slipway {
namespace {

constexpr std::size_t max_record_bytes = 128'000'000;

}  // namespace

JsonRecordReader::JsonRecordReader(OnRecord on_record) : on_record_{std::move(on_record)} {}

void JsonRecordReader::push(std::string_view piece) {
  for (const char letter : piece) {
    if (depth_ == 0) take_between_records(letter);
    if (depth_ > 0 || letter == '{') {
      record_ += letter;
      if (take_within_record(letter)) {
        within(fmt::format("line {}", record_line_), [&] { on_record_(parse_python_json(record_, "the object")); });
        record_.clear();
      }
    }
    if (letter == '\n') ++line_;
  }
  if (record_.size() > max_record_bytes) {
    throw Error{Kind::bad_input, "line {}: an object opens here and is not closed within {}; save one object a line",
                record_line_, format_bytes(max_record_bytes)};
  }
}

void JsonRecordReader::take_between_records(char letter) {
  record_line_ = line_;
  if (letter == (in_list_ ? ']' : '[')) {
    in_list_ = !in_list_;
  } else if (!std::string_view{"{, \t\r\n"}.contains(letter)) {
    throw Error{Kind::bad_input, "line {}: has something other than a JSON object", line_};
  }
}

bool JsonRecordReader::take_within_record(char letter) {
  if (in_string_) {
    if (letter == '\n') {
      throw Error{Kind::bad_input, "line {}: a string is not closed; the line is cut short, or has a stray \"", line_};
    }
    in_string_ = escaped_ || letter != '"';
    escaped_ = !escaped_ && letter == '\\';
    return false;
  }
  in_string_ = letter == '"';
  if (letter == '{') ++depth_;
  return letter == '}' && --depth_ == 0;
}

void JsonRecordReader::finish() const {
  if (depth_ > 0) {
    throw Error{Kind::bad_input, "line {}: an object opens here and is not closed; it is cut short", record_line_};
  }
  if (in_list_) throw Error{Kind::bad_input, "line {}: the list is not closed; the file is cut short", line_};
}

}  // namespace slipway
