#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace slipway {

/// The row of column names, which titles and blank rows may precede.
struct CsvHeader {
  char separator = ',';           ///< A line feed if there is only one column.
  std::vector<std::string> keys;  ///< Each name as label_key gives it.
  std::size_t offset = 0;         ///< Where the row starts in the text.
  std::size_t line = 1;
};

/// Where `key` is among the columns' `keys`. Throws bad_input if it is there twice.
std::optional<std::size_t> only_column(std::span<const std::string> keys, std::string_view key);

/// The first of a text's first hundred lines that `fits` when it is split at commas, semicolons, tabs or bars.
std::optional<CsvHeader> find_csv_header(std::string_view text, const std::function<bool(const CsvHeader&)>& fits);

/// Splits text that comes in pieces into rows, as RFC 4180 has it, but with any kind of line end.
class CsvReader {
 public:
  /// The cells are valid during the call.
  using OnRow = std::function<void(std::span<const std::string_view> cells)>;

  /// It is to be given the text from the header's offset on, and leaves out the header.
  CsvReader(const CsvHeader& header, OnRow on_row);

  /// Both throw bad_input for a quote that is not closed, or for text beyond the last column. That and what `on_row`
  /// throws gain "line N: " in front.
  void push(std::string_view piece);
  void finish();

 private:
  void take_rows(bool at_end);

  char separator_;
  std::size_t columns_;
  OnRow on_row_;
  std::size_t line_;
  bool past_header_ = false;
  std::string pending_;
};

/// A quoted cell that a spreadsheet shows as text: whatever could start a formula gets an apostrophe in front.
std::string csv_text_cell(std::string_view text);

/// Takes that apostrophe off again.
std::string_view without_formula_guard(std::string_view cell);

}  // namespace slipway
