#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace slipway {

/// Splits text that comes in pieces into JSON objects, which follow each other as in JSON Lines or stand in a list.
/// Only one is in memory at a time.
class JsonRecordReader {
 public:
  using OnRecord = std::function<void(const Json& record)>;

  explicit JsonRecordReader(OnRecord on_record);

  /// Both throw bad_input for anything else. That and what `on_record` throws gain "line N: " in front.
  void push(std::string_view piece);
  void finish() const;

 private:
  void take_between_records(char letter);
  /// Whether it ends the record.
  bool take_within_record(char letter);

  OnRecord on_record_;
  std::string record_;
  std::size_t line_ = 1;
  std::size_t record_line_ = 1;
  std::size_t depth_ = 0;
  bool in_list_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace slipway
