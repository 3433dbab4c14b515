#include "release/kserve_status.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/quoting.h"
#include "release/kserve_manifest.h"

namespace slipway {
namespace {

/// One crash may be the store's bad moment.
constexpr std::int64_t hopeless_restarts = 2;
constexpr std::size_t max_container_message_bytes = 500;

std::string text_or_nothing(const Field& field) { return field ? field.text() : ""; }

bool has_ready_condition(const Field& object) {
  return std::ranges::any_of(object["status"]["conditions"].items(), [](const Field& condition) {
    return text_or_nothing(condition["type"]) == "Ready" && text_or_nothing(condition["status"]) == "True";
  });
}

/// Of a condition or a container's state. Empty if it has neither a reason nor a message.
std::string reason_with_message(const Field& state) {
  const std::string reason = text_or_nothing(state["reason"]);
  std::string message = text_or_nothing(state["message"]);
  // It may be a log, which ends with the cause.
  if (state["exitCode"] && message.size() > max_container_message_bytes) {
    message.erase(0, message.size() - max_container_message_bytes);
    while (!message.empty() && (static_cast<unsigned char>(message.front()) & 0xC0U) == 0x80U) message.erase(0, 1);
  }
  while (message.ends_with('\n')) message.pop_back();
  return one_line(reason + (reason.empty() || message.empty() ? "" : ": ") + message, 600);
}

class KserveReader {
 public:
  void read_pod(const Field& pod) {
    if (pod["metadata"]["deletionTimestamp"]) return;
    ++status_.pods;
    const Field state = pod["status"];
    if (const std::string host = text_or_nothing(state["podIP"]); !host.empty() && has_ready_condition(pod)) {
      status_.pod_urls.push_back(replica_url(host, kserve_replica_port));
      return;
    }
    add_reason(reason_with_message(state));
    for (const Field& condition : state["conditions"].items()) {
      if (text_or_nothing(condition["type"]) == "PodScheduled") add_reason(reason_with_message(condition));
    }
    for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
      for (const Field& container : state[list].items()) read_container(container);
    }
  }

  void read_service(const Field& service) {
    const Field state = service["status"];
    status_.is_ready = has_ready_condition(service);
    for (const Field& url : {state["address"]["url"], state["url"]}) {
      std::string root = text_or_nothing(url);
      if (root.ends_with('/')) root.pop_back();
      if (root.starts_with("http://") || root.starts_with("https://")) status_.service_urls.push_back(root);
    }
    if (status_.is_ready) return;
    if (!state) add_reason("it has no status; is KServe's controller running?");
    if (text_or_nothing(state["modelStatus"]["transitionStatus"]) == "InvalidSpec") status_.is_hopeless = true;
    add_reason(reason_with_message(state["modelStatus"]["lastFailureInfo"]));
    for (const Field& condition : state["conditions"].items()) {
      // Stopped is false when all is well.
      if (text_or_nothing(condition["status"]) == "True" || text_or_nothing(condition["type"]) == "Stopped") continue;
      add_reason(reason_with_message(condition));
    }
  }

  KserveStatus take() { return std::move(status_); }

 private:
  void read_container(const Field& container) {
    if (container["ready"].flag(false)) return;
    const std::string name = text_or_nothing(container["name"]);
    const Field now = container["state"];
    const Field ending = now["terminated"] ? now["terminated"] : container["lastState"]["terminated"];
    const std::string waits_for = text_or_nothing(now["waiting"]["reason"]);
    if (ending && !ending["exitCode"].is_zero()) {
      add_reason(fmt::format("{} exited with status {} ({})", name, ending["exitCode"].integer(),
                             reason_with_message(ending)));
      if (waits_for == "CrashLoopBackOff" && container["restartCount"].integer() >= hopeless_restarts) {
        status_.is_hopeless = true;
      }
    } else if (now["running"]) {
      add_reason(name + " is running, and not ready");
    } else {
      add_reason(reason_with_message(now["waiting"]));
    }
    if (waits_for == "InvalidImageName" || waits_for == "ErrImageNeverPull") status_.is_hopeless = true;
  }

  void add_reason(const std::string& reason) {
    if (status_.reason.contains(reason)) return;
    status_.reason += (status_.reason.empty() ? "" : "; ") + reason;
  }

  KserveStatus status_;
};

}  // namespace

KserveStatus read_kserve_status(const Field& service, const std::vector<Field>& pods) {
  KserveReader reader;
  for (const Field& pod : pods) reader.read_pod(pod);
  if (service) reader.read_service(service);
  return reader.take();
}

}  // namespace slipway
