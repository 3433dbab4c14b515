#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "chat/reward_queue.h"
#include "web/http.h"
#include "web/metrics.h"
#include "web/openai_request.h"
#include "web/served_model.h"

namespace slipway {

/// The routes of one model, as docs/serve.md lists them. Safe to use from many threads.
class ModelRoutes {
 public:
  /// With an `api_key`, every route but /health asks for it.
  ModelRoutes(ServedModel model, std::string api_key, std::size_t max_waiting_for_rewards);

  HttpResponse answer(const HttpRequest& request);

 private:
  struct Call;
  struct Route;

  static const Route* find_route(std::string_view path);
  HttpResponse dispatch(const Route* route, const HttpRequest& request, const std::shared_ptr<RequestRecord>& record);

  HttpResponse health(const Call& call);
  HttpResponse metrics(const Call& call);
  HttpResponse models(const Call& call);
  HttpResponse model(const Call& call);
  HttpResponse tokenize(const Call& call);
  HttpResponse apply_template(const Call& call);
  template <Protocol Form>
  HttpResponse complete(const Call& call);

  Rewards queued_rewards(const Call& call);
  bool can_answer() const;
  Json model_json() const;

  ServedModel model_;
  std::string api_key_;
  std::int64_t created_;
  RewardQueue reward_queue_;
  Metrics metrics_;
};

}  // namespace slipway
