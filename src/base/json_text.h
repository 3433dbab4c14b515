#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Works on JSON as text, so that all but the edited value keeps its spelling and layout.
namespace slipway {

/// Takes a string, a punctuation mark or a bare word off the front of any text. Empty at the end.
std::string_view next_json_token(std::string_view& text);

/// Both are views of the object's text.
struct JsonMember {
  std::string_view quoted_key;
  std::string_view value;

  std::string key() const;
};

/// The members of a well-formed object, in order.
std::vector<JsonMember> json_members(std::string_view object);

/// A well-formed object with `value`, itself JSON text, under `key`. A new member goes last, indented like the others.
std::string with_json_member(std::string_view object, std::string_view key, std::string_view value);

/// A well-formed object without any member under `key`.
std::string without_json_member(std::string_view object, std::string_view key);

}  // namespace slipway
