#include "engine/onnx_logits.h"

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "base/interrupt.h"

namespace slipway {
namespace {

class OnnxLogits final : public LogitsModel {
 public:
  OnnxLogits(const std::filesystem::path& graph, const OnnxSessionOptions& options, PrefillRuns runs)
      : session_{graph, options}, runs_{runs} {}

  void start(std::span<const Passage> passages) override {
    waiting_.assign(passages.begin(), passages.end());
    std::erase_if(waiting_, [](const Passage& passage) { return passage.tokens.empty(); });
    fed_ = 0;
    unread_ = {};
  }

  void next(std::span<float> rows) override {
    while (!rows.empty()) {
      if (unread_.empty()) run();
      const std::size_t count = std::min(rows.size(), unread_.size());
      std::ranges::copy(unread_.first(count), rows.begin());
      rows = rows.subspan(count);
      unread_ = unread_.subspan(count);
    }
  }

 private:
  std::size_t run_length(const Passage& passage) const {
    const std::size_t prefilled = passage.tokens.size() - std::min(passage.decoded_tokens, passage.tokens.size());
    if (fed_ >= prefilled) return 1;
    const bool opens = fed_ == 0 && runs_.first_tokens <= prefilled;
    return std::min(std::max(runs_.tokens, opens ? runs_.first_tokens : 0), prefilled - fed_);
  }

  void run() {
    throw_if_interrupted();
    if (waiting_.empty()) throw std::logic_error{"more logits were asked for than run"};
    const Passage& passage = waiting_.front();
    if (fed_ == 0) session_.restart();
    const std::size_t count = run_length(passage);
    unread_ = session_.feed(std::span{passage.tokens}.subspan(fed_, count));
    fed_ += count;
    if (fed_ < passage.tokens.size()) return;
    waiting_.pop_front();
    fed_ = 0;
  }

  OnnxSession session_;
  PrefillRuns runs_;
  std::deque<Passage> waiting_;
  std::size_t fed_ = 0;  ///< Of the first waiting passage.
  std::span<const float> unread_;
};

}  // namespace

std::unique_ptr<LogitsModel> onnx_logits(const std::filesystem::path& graph, const OnnxSessionOptions& options,
                                         PrefillRuns runs) {
  return std::make_unique<OnnxLogits>(graph, options, runs);
}

}  // namespace slipway
