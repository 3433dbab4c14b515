#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"
#include "chat/reply.h"
#include "web/openai_request.h"

namespace slipway {

/// Writes the reply to one request in OpenAI's form: whole, or as server-sent events.
class ReplyWriter {
 public:
  ReplyWriter(const OpenAiRequest& request, const ServedModel& model);

  std::string whole(const Reply& reply) const;

  /// The events for a part of a choice. Empty if it has nothing to show.
  std::string events(const Choice& part);

  /// The events that end a stream.
  std::string last_events(const Reply& reply) const;

 private:
  Json envelope(Json choices) const;
  Json usage(const Usage& counts) const;
  Json choice(const Choice& part) const;

  bool chat_;
  bool logprobs_;
  bool stream_;
  bool stream_usage_;
  bool reports_cached_tokens_;
  std::string_view ranked_by_;
  std::string model_name_;
  std::string id_;
  std::int64_t created_;
  std::vector<bool> begun_;  ///< By choice.
};

/// One server-sent event. `data` has no line break.
std::string server_sent_event(std::string_view data);

}  // namespace slipway
