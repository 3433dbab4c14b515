#include "chat/remote/engine_calls.h"

#include <nlohmann/json.hpp>

#include <utility>

#include "base/event_stream.h"
#include "chat/remote/engine_reply.h"
#include "chat/remote/stoppable.h"

namespace slipway {
namespace {

/// An engine is silent while a request is in its queue. The client's patience usually ends first.
constexpr double engine_silence_s = 3600;

/// Unwinds a call whose last event has come.
struct EventsEnded : std::exception {};

}  // namespace

EngineCalls::EngineCalls(const EngineServer& server, EngineTraffic& traffic) : server_{server}, traffic_{traffic} {
  if (traffic_.waiting++ >= traffic_.max_waiting) {
    --traffic_.waiting;
    throw Error{Kind::overloaded, "{} requests are already waiting; try again shortly", traffic_.max_waiting};
  }
}

EngineCalls::~EngineCalls() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  --(running_ ? traffic_.running : traffic_.waiting);
}

std::size_t EngineCalls::post(std::string path, std::string body) {
  const std::size_t call = threads_.size();
  threads_.emplace_back([this, call, path = std::move(path), body = std::move(body)](const std::stop_token& stop) {
    EngineEvent last{.call = call};
    try {
      run(call, path, body, stop);
    } catch (const EventsEnded&) {
      last.failure = nullptr;
    } catch (const std::exception&) {
      last.failure = std::current_exception();
    }
    deliver(std::move(last));
  });
  return call;
}

std::optional<EngineEvent> EngineCalls::next(std::chrono::milliseconds timeout) {
  std::unique_lock lock{mutex_};
  if (!arrived_.wait_for(lock, timeout, [this] { return !events_.empty(); })) return std::nullopt;
  EngineEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void EngineCalls::run(std::size_t call, const std::string& path, const std::string& body, const std::stop_token& stop) {
  const auto throw_if_cancelled = [&] { throw_if_stopped(stop); };
  const auto take = [&](std::string_view data) {
    if (data == "[DONE]") throw EventsEnded{};
    deliver({.call = call, .document = read_engine_document(data)});
  };
  EventStream events;
  std::string whole;
  bool heard = false;
  const auto send = [&](const EngineEndpoint& endpoint) {
    ClientRequest request = endpoint.request(path, body);
    request.silence_timeout_s = engine_silence_s;
    request.throw_if_cancelled = throw_if_cancelled;
    return HttpClient{}.send(request, [&](const ClientResponse& response, std::string_view piece) {
      heard = true;
      if (response.header("content-type").starts_with("text/event-stream")) return events.push(piece, take);
      whole += piece;
    });
  };

  const EngineEndpoint first = server_.endpoint();
  ClientResult result = send(first);
  if (!result && !heard) {
    if (const auto second = server_.replacement(first, throw_if_cancelled)) result = send(*second);
  }
  if (!result) throw Error{Kind::interrupted, "the engine does not answer: {}; try again", result.error().reason};
  if (!result->succeeded()) throw engine_refusal(result->status, result->body);
  if (!whole.empty()) take(whole);
}

void EngineCalls::deliver(EngineEvent event) {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(running_, true)) {
    ++traffic_.running;
    --traffic_.waiting;
  }
  events_.push_back(std::move(event));
  arrived_.notify_one();
}

}  // namespace slipway
