#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tensor/checkpoint.h"

namespace slipway::fuzz {

/// Each target defines this. It may throw bad_input; any other exception is a finding.
void run(std::string_view input);

/// Makes a finding of a promise that does not hold.
void require(bool holds, std::string_view promise);

/// False if `action` throws bad_input.
bool accepts(const std::function<void()>& action);

/// A source for which reading outside the content is a finding, since a parser must check each range first.
SharedBytes strict_file(std::string_view content);

/// Reads the start and the end of the first tensors, and checks that a part holds what the whole does there.
void read_corners(std::span<const NamedTensor> tensors);

/// An input of several files. Each begins with a line "==> NAME", and what comes before the first is `first_name`.
SideFiles files_in(std::string_view input, std::string_view first_name);

}  // namespace slipway::fuzz
