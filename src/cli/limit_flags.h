#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "jobs/choose_type.h"

namespace slipway {

struct LimitFlags {
  std::optional<double> max_kl;
  std::optional<std::string> max_size;
};

/// --max-kl and --max-size.
void add_limit_flags(Command& command, LimitFlags& flags);

TypeLimits parse_limits(const LimitFlags& flags);

}  // namespace slipway
