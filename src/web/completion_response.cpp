#include "web/completion_response.h"

#include <utility>

#include "chat/completion.h"
#include "web/openai_reply.h"

namespace slipway {

HttpResponse completion_response(OpenAiRequest request, const ServedModel& model, const HttpRequest& http,
                                 const std::shared_ptr<RequestRecord>& record) {
  ReplyWriter writer{request, model};
  const auto completion = std::make_shared<Completion>(model.generator, std::move(request.completion));
  const Completion::Watch watch = [record, throw_if_abandoned = http.throw_if_abandoned](const Usage& usage) {
    record->set_usage(usage);
    throw_if_abandoned();
  };
  if (!request.stream) return {.body = writer.whole(completion->run(watch, [](const Choice& /*part*/) {}))};

  const auto send_events = [writer, completion, watch](const HttpResponse::Send& send) mutable {
    const Reply reply = completion->run(watch, [&](const Choice& part) { send(writer.events(part)); });
    send(writer.last_events(reply));
  };
  return event_response(send_events, record);
}

HttpResponse event_response(std::function<void(const HttpResponse::Send&)> send_events,
                            const std::shared_ptr<RequestRecord>& record) {
  auto stream = [send_events = std::move(send_events), record](const HttpResponse::Send& send) {
    try {
      send_events(send);
      record->set_status(200);
    } catch (const std::exception&) {
      const HttpResponse error = current_error_response();
      record->set_status(error.status);
      send(server_sent_event(error.body));
    }
  };
  return {.content_type = "text/event-stream", .stream = std::move(stream)};
}

}  // namespace slipway
