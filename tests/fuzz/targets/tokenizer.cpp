#include "text/tokenizer.h"

#include <utility>

#include "formats/gguf/vocabulary.h"
#include "fuzz/harness.h"

/// The input is a text, and then the files of a tokenizer.
void slipway::fuzz::run(std::string_view input) {
  const Checkpoint checkpoint{.origin = "input", .files = files_in(input, "text")};
  const Tokenizer loaded = Tokenizer::load(checkpoint);
  const std::string text = read_all(*checkpoint.files.at("text"));
  const MarkedText halves{{text.substr(0, text.size() / 2), false}, {text.substr(text.size() / 2), true}};
  for (const Token token : loaded.with_special_tokens(loaded.encode(halves))) {
    require(token >= 0 && std::cmp_less(token, loaded.size()), "a token is in the vocabulary");
    loaded.piece(token);
  }
  // A single large id makes a vocabulary of millions, whose export would take most of the fuzzer's time.
  if (loaded.size() > 10'000) return;
  portable_tokenizer_files(checkpoint);
  gguf_vocabulary(checkpoint, loaded.size());
}
