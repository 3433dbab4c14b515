#include "chat/generator.h"

#include <algorithm>

#include "base/error.h"

namespace slipway {

std::size_t reply_room(const Prompt& prompt, const GenerationOptions& options, std::size_t context_length) {
  if (prompt.tokens.size() >= context_length) {
    throw Error{Kind::bad_input,
                "the prompt has {} tokens, but the maximum context length is {} with the reply; shorten the prompt, or "
                "give 'max_input_tokens' to have it cut",
                prompt.tokens.size(), context_length};
  }
  return std::min(options.max_tokens.value_or(context_length), context_length - prompt.tokens.size());
}

std::vector<std::string> all_stop_strings(const Prompt& prompt, const GenerationOptions& options) {
  std::vector<std::string> stops = options.stop_strings;
  if (!options.ignore_eos) stops.insert(stops.end(), prompt.turn_ends.begin(), prompt.turn_ends.end());
  return stops;
}

}  // namespace slipway
