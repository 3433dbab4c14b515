#pragma once

#include <functional>
#include <optional>
#include <string>

#include "arena/chat_model.h"
#include "arena/opening.h"
#include "arena/outcome.h"

namespace slipway {

/// Asks which of two replies is better, once in each order, since judges favour a position. It is a tie unless both
/// answers name the same reply, and nothing if either is no verdict. Equal replies tie without a question.
std::optional<Outcome> judge_pair(ChatModel& judge, const Opening& opening, const std::string& reply_a,
                                  const std::string& reply_b);

using PairJudge =
    std::function<std::optional<Outcome>(const Opening&, const std::string& reply_a, const std::string& reply_b)>;

/// `judge` is the URL or the SOURCE of a chat model, or the SOURCE of a reward model, which sees each reply by itself.
PairJudge open_pair_judge(const std::string& judge, std::size_t threads);

}  // namespace slipway
