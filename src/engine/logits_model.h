#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "model/model.h"
#include "text/token.h"

namespace slipway {

struct Passage {
  std::vector<Token> tokens;
  /// This many tokens at the end are fed one at a time through the KV cache, batched with those of the other passages.
  std::size_t decoded_tokens = 0;

  bool operator==(const Passage&) const = default;
};

/// Something that gives the logits after every token of some passages.
class LogitsModel {
 public:
  virtual ~LogitsModel() = default;

  /// Runs the passages. Each must fit the context and hold only ids of the vocabulary.
  virtual void start(std::span<const Passage> passages) = 0;

  /// Fills `rows` with the next rows of logits, one per token in the passages' order. Its size is a multiple of the
  /// vocabulary size. Asking for a few hundred rows at a time is fastest.
  virtual void next(std::span<float> rows) = 0;
};

/// Computes in f32 with one layer in memory at a time, and prefills every token. `pool` must outlive the result.
/// Starting the same passages again only rewinds.
std::unique_ptr<LogitsModel> reference_logits(Model model, ThreadPool& pool);

/// Computes as serving does, with the weights as they are stored.
std::unique_ptr<LogitsModel> served_logits(Model model, ThreadPool& pool);

}  // namespace slipway
