#include "arena/csv.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <utility>

#include "arena/labels.h"
#include "base/error.h"

namespace slipway {
namespace {

constexpr std::size_t max_header_line = 100;
constexpr std::size_t max_row_bytes = 32'000'000;
constexpr std::size_t max_row_cells = 100'000;

/// The first separator or line end from `at` on, or the text's size. Tests eight bytes at a time.
std::size_t cell_end(std::string_view text, std::size_t at, char separator) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  for (; at + sizeof ones <= text.size(); at += sizeof ones) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    const auto equal = [word](unsigned char letter) {
      const std::uint64_t difference = word ^ (ones * letter);
      return (difference - ones) & ~difference & (ones << 7U);
    };
    const std::uint64_t found = equal(separator) | equal('\n') | equal('\r');
    if (found != 0) return at + std::countr_zero(found) / 8;
  }
  while (at < text.size() && text[at] != separator && text[at] != '\n' && text[at] != '\r') ++at;
  return at;
}

/// Where the line that ends at `at` is followed by the next.
std::size_t after_line_end(std::string_view text, std::size_t at) {
  return std::min(text.size(), at + (text.substr(at).starts_with("\r\n") ? 2 : 1));
}

class RowSplitter {
 public:
  enum class Result { whole, needs_more, open_quote };

  RowSplitter(std::string_view text, char separator, bool at_end)
      : text_{text}, separator_{separator}, at_end_{at_end} {}

  /// Moves past the row only if it is whole.
  Result next() {
    cells.clear();
    lines = 1;
    if (!unescaped_.empty()) unescaped_.clear();
    for (std::size_t at = position;; ++at) {
      if (cells.size() == max_row_cells) throw Error{Kind::bad_input, "has a row of over {} cells", max_row_cells};
      std::size_t first = at;
      while (first < text_.size() && text_[first] == ' ') ++first;
      if (first < text_.size() && text_[first] == '"') {
        if (const Result result = take_quoted(first, at); result != Result::whole) return result;
      } else {
        at = cell_end(text_, first, separator_);
        cells.emplace_back(text_.data() + first, at - first);
      }
      // The last byte may be half of a CRLF.
      if (at + 1 >= text_.size() && !at_end_) return Result::needs_more;
      if (at == text_.size() || text_[at] == '\n' || text_[at] == '\r') {
        position = after_line_end(text_, at);
        return Result::whole;
      }
    }
  }

  std::vector<std::string_view> cells;
  std::size_t lines = 0;     ///< That the row spans.
  std::size_t position = 0;  ///< Of the next row.

 private:
  Result take_quoted(std::size_t open, std::size_t& end) {
    std::size_t close = text_.find('"', open + 1);
    while (close < text_.size() - 1 && text_[close + 1] == '"') close = text_.find('"', close + 2);
    if (close == std::string_view::npos) return at_end_ ? Result::open_quote : Result::needs_more;
    end = cell_end(text_, close + 1, separator_);
    const std::string_view inside = text_.substr(open + 1, close - open - 1);
    const std::size_t breaks = std::ranges::count(inside, '\n');
    lines += breaks;
    if (end > close + 1 && !without_padding(text_.substr(close + 1, end - close - 1)).empty()) {
      // Text that merely starts with a quotation. Across lines it would have swallowed other rows.
      if (breaks > 0) return Result::open_quote;
      cells.push_back(text_.substr(open, end - open));
    } else if (inside.contains('"')) {
      std::string& cell = unescaped_.emplace_back();
      for (std::size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) cell += inside[i];
      cells.emplace_back(cell);
    } else {
      cells.push_back(inside);
    }
    return Result::whole;
  }

  std::string_view text_;
  char separator_;
  bool at_end_;
  std::deque<std::string> unescaped_;
};

bool could_start_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('\''), text.size()));
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const std::size_t first = text.find_first_not_of("' \t\r\n");
  return first != std::string_view::npos && std::string_view{"=+-@"}.contains(text[first]);
}

}  // namespace

std::optional<std::size_t> only_column(std::span<const std::string> keys, std::string_view key) {
  const auto found = std::ranges::find(keys, key);
  if (found == keys.end()) return std::nullopt;
  if (const auto again = std::find(found + 1, keys.end(), key); again != keys.end()) {
    throw Error{Kind::bad_input, "columns {} and {} have the same name; rename one", found - keys.begin() + 1,
                again - keys.begin() + 1};
  }
  return found - keys.begin();
}

std::optional<CsvHeader> find_csv_header(std::string_view text, const std::function<bool(const CsvHeader&)>& fits) {
  for (CsvHeader header; header.offset < text.size() && header.line <= max_header_line; ++header.line) {
    for (const char separator : {',', ';', '\t', '|', '\n'}) {
      RowSplitter row{text.substr(header.offset), separator, true};
      if (row.next() != RowSplitter::Result::whole || (row.cells.size() == 1 && separator != '\n')) continue;
      header.separator = separator;
      header.keys.clear();
      for (const std::string_view cell : row.cells) header.keys.push_back(label_key(cell));
      if (fits(header)) return header;
    }
    header.offset = after_line_end(text, cell_end(text, header.offset, '\n'));
  }
  return std::nullopt;
}

CsvReader::CsvReader(const CsvHeader& header, OnRow on_row)
    : separator_{header.separator}, columns_{header.keys.size()}, on_row_{std::move(on_row)}, line_{header.line} {}

void CsvReader::push(std::string_view piece) {
  pending_ += piece;
  take_rows(false);
}

void CsvReader::finish() { take_rows(true); }

void CsvReader::take_rows(bool at_end) try {
  RowSplitter row{pending_, separator_, at_end};
  while (row.position < pending_.size()) {
    const RowSplitter::Result result = row.next();
    if (result != RowSplitter::Result::whole) {
      if (result == RowSplitter::Result::needs_more) {
        if (pending_.size() - row.position < max_row_bytes) break;
        throw Error{Kind::bad_input, "a row starts here and is over {}; a quote in it may not be closed",
                    format_bytes(max_row_bytes)};
      }
      throw Error{Kind::bad_input, "a quote opens here and is not closed; the file is cut short, or has a stray \""};
    }
    while (row.cells.size() > columns_ && without_padding(row.cells.back()).empty()) row.cells.pop_back();
    if (row.cells.size() > columns_) {
      throw Error{Kind::bad_input, "has more cells than the header; put quotes around text with a '{}'", separator_};
    }
    if (std::exchange(past_header_, true)) on_row_(row.cells);
    line_ += row.lines;
  }
  pending_.erase(0, row.position);
} catch (const Error& error) {
  throw error.within(fmt::format("line {}", line_));
}

std::string csv_text_cell(std::string_view text) {
  std::string cell = could_start_formula(text) ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string_view without_formula_guard(std::string_view cell) {
  return cell.starts_with('\'') && could_start_formula(cell.substr(1)) ? cell.substr(1) : cell;
}

}  // namespace slipway
