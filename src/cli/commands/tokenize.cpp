#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "cli/command.h"
#include "convert/source.h"
#include "text/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace slipway {
namespace {

constexpr std::size_t max_input_bytes = 256'000'000;

struct Options {
  std::string source;
  bool add_special = false;
  bool pieces = false;
  bool json = false;
};

std::string read_standard_input() {
  if (::isatty(STDIN_FILENO) != 0) log_line("Type the text, then press Ctrl-D.");
  std::string text;
  std::array<char, 65536> buffer{};
  while (text.size() <= max_input_bytes) {
    throw_if_interrupted();
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) text.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) throw file_error(errno, "read", "standard input");
  }
  throw Error{Kind::bad_input, "standard input has over {}; tokenize it in parts", format_bytes(max_input_bytes)};
}

/// A string or, where a token holds part of a character, a list of bytes.
Json piece_json(std::string_view piece) {
  if (!tokenizer::find_invalid_utf8(piece)) return piece;
  return std::vector<unsigned char>(piece.begin(), piece.end());
}

int run(const Options& options) {
  const Tokenizer tokenizer = Tokenizer::load(open_checkpoint(options.source, Fetch::side_files));
  std::vector<Token> tokens = tokenizer.encode(read_standard_input());
  if (options.add_special) tokens = tokenizer.with_special_tokens(std::move(tokens));

  if (options.json) {
    Json document{{"tokens", tokens}};
    if (options.pieces) {
      Json& pieces = document["pieces"] = Json::array();
      for (const Token token : tokens) pieces.push_back(piece_json(tokenizer.piece(token)));
    }
    print_json(document);
  } else if (options.pieces) {
    std::string lines;
    for (const Token token : tokens) lines += fmt::format("{}\t{:?}\n", token, tokenizer.piece(token));
    print_text(lines);
  } else {
    print_text(fmt::format("{}\n", fmt::join(tokens, " ")));
  }
  return 0;
}

}  // namespace

void define_tokenize(Command& command) {
  auto& options = command.state<Options>();
  command.summary = "Print the token ids of the text on standard input";
  command.add("SOURCE", &options.source, "A model folder, a GGUF file or a Hub name");
  command.add("--add-special", &options.add_special, "Add what the tokenizer puts around a prompt, such as BOS");
  command.add("--pieces", &options.pieces, "Also show the text of each token");
  command.add_json(options.json);
  command.action = [&options] { return run(options); };
}

}  // namespace slipway
