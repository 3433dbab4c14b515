#include "cli/limit_flags.h"

#include "base/error_context.h"

namespace slipway {

void add_limit_flags(Command& command, LimitFlags& flags) {
  command.add("--max-kl X", &flags.max_kl,
              "The limit on mean KL divergence (default: the target's). gguf:auto takes the smallest type within it");
  command.add("--max-size SIZE", &flags.max_size,
              "For gguf:auto: the file's limit, such as 4GB. Given alone, it takes the most faithful type that fits");
}

TypeLimits parse_limits(const LimitFlags& flags) {
  return {flags.max_kl, within("--max-size", [&] { return flags.max_size.transform(parse_bytes); })};
}

}  // namespace slipway
