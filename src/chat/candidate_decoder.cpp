#include "chat/candidate_decoder.h"

#include <utility>

namespace slipway {

CandidateDecoder::CandidateDecoder(std::vector<std::string> stop_strings, bool drops_first_space)
    : stops_{std::move(stop_strings)}, drops_next_space_{drops_first_space} {}

Choice CandidateDecoder::push(GeneratedToken token, bool special, Finish finish) {
  std::string_view bytes = token.sampled.bytes;
  const bool is_end = finish == Finish::stop_token || (special && stops_.is_stop(bytes));
  const bool is_last = is_end || finish == Finish::length;
  if (special || is_end) bytes = {};
  if (!bytes.empty() && std::exchange(drops_next_space_, false) && bytes.starts_with(' ')) bytes.remove_prefix(1);

  std::string decoded = utf8_.push(bytes);
  if (is_last) decoded += utf8_.finish();
  token.text_offset = characters_;
  characters_ += characters_begun(decoded);

  Choice part{.text = stops_.push(decoded)};
  if (is_last) part.text += stops_.finish();
  if (is_end || stops_.stopped()) {
    part.ending = Ending::stop;
  } else if (is_last) {
    part.ending = Ending::length;
  }
  part.tokens.push_back(std::move(token));
  return part;
}

}  // namespace slipway
