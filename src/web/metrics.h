#pragma once

#include <memory>
#include <string>

#include "base/progress.h"
#include "chat/reply.h"
#include "engine/scheduler.h"
#include "web/http.h"

namespace slipway {

/// What /metrics shows. Safe to use from many threads.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  /// In Prometheus's text format.
  std::string text(const SchedulerLoad& load, std::size_t waiting_for_rewards);

  void count_scoring(double seconds);

 private:
  friend class RequestRecord;
  struct Families;
  std::unique_ptr<Families> families_;
};

/// Follows one request, and counts it when destroyed.
class RequestRecord {
 public:
  /// `route` is one of a few fixed names, never a client's text.
  RequestRecord(Metrics& metrics, std::string_view route);
  RequestRecord(const RequestRecord&) = delete;
  RequestRecord& operator=(const RequestRecord&) = delete;
  ~RequestRecord();

  /// No count may fall.
  void set_usage(const Usage& so_far);
  void set_status(int status) { status_ = status; }

 private:
  Metrics::Families& families_;
  std::string route_;
  int status_ = client_left_status;
  Usage counted_;
  Stopwatch stopwatch_;
};

}  // namespace slipway
