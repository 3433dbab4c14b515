#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "text/token.h"

namespace slipway {

struct OnnxSessionOptions {
  std::size_t vocabulary_size = 0;
  std::size_t head_size = 0;  ///< Used if the graph leaves the cache's last dimension open.
  std::size_t threads = 1;
};

/// A decoder with a KV cache in ONNX Runtime, on the CPU, that reads one sequence at a time. Its ports must have the
/// names that onnxruntime-genai's builder gives them. Every failure is an Error that names the graph.
class OnnxSession {
 public:
  OnnxSession(const std::filesystem::path& graph, const OnnxSessionOptions& options);
  ~OnnxSession();

  /// Empties the cache.
  void restart();

  /// Appends tokens to the sequence, and returns a row of logits for each. They are valid until the next call.
  std::span<const float> feed(std::span<const Token> tokens);

 private:
  struct State;
  std::filesystem::path graph_;
  std::unique_ptr<State> state_;
};

}  // namespace slipway
