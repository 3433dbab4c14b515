#pragma once

#include <string>
#include <vector>

#include "chat/reply.h"
#include "chat/stop_filter.h"
#include "chat/utf8_decoder.h"
#include "engine/generation.h"

namespace slipway {

/// Turns one candidate's tokens into text as they come. Special tokens and end tokens add none.
class CandidateDecoder {
 public:
  CandidateDecoder(std::vector<std::string> stop_strings, bool drops_first_space);

  /// The part that this token adds. After one that has an ending, push no more.
  Choice push(GeneratedToken token, bool special, Finish finish);

 private:
  Utf8Decoder utf8_;
  StopFilter stops_;
  bool drops_next_space_;
  std::size_t characters_ = 0;
};

}  // namespace slipway
