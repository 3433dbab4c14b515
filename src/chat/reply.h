#pragma once

#include <string>
#include <vector>

namespace slipway {

struct ScoredPiece {
  std::string bytes;  ///< Not always whole UTF-8.
  float logprob = 0;
};

struct GeneratedToken {
  ScoredPiece sampled;
  std::vector<ScoredPiece> likeliest;
  std::size_t text_offset = 0;  ///< How many characters were complete before it.
};

enum class Ending { none, stop, length };

struct Usage {
  std::size_t prompt_tokens = 0;
  std::size_t generated_tokens = 0;  ///< Of all candidates.
  std::size_t cached_tokens = 0;     ///< Of the prompt's, those that did not have to be computed again.
};

/// One generated text, or a part of one. The parts, appended in order, are the whole.
struct Choice {
  std::size_t index = 0;
  std::string text;                    ///< Always valid UTF-8.
  std::vector<GeneratedToken> tokens;  ///< Including those that ended it. An outside engine may list none.
  Ending ending = Ending::none;
};

struct Candidate {
  std::string text;
  double reward = 0;
};

struct Reply {
  std::vector<Choice> choices;
  std::vector<Candidate> candidates;  ///< In the order sampled, if they were asked for.
  Usage usage;
};

}  // namespace slipway
