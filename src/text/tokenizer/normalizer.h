#pragma once

#include <functional>
#include <span>
#include <vector>

#include "text/tokenizer/definition.h"
#include "text/tokenizer/traced_text.h"

namespace slipway::tokenizer {

/// Rewrites text before it is cut into words. Whatever is made from literal text is literal too.
class Normalizer {
 public:
  explicit Normalizer(std::span<const NormalizerStep> steps);

  TracedText normalize(TracedText text) const;
  std::string normalize(std::string_view text) const;

 private:
  /// Its second argument is the most bytes that the result may have.
  std::vector<std::function<TracedText(const TracedText&, std::size_t)>> steps_;
};

}  // namespace slipway::tokenizer
