#pragma once

#include <string>
#include <vector>

#include "base/field.h"

namespace slipway {

/// How an InferenceService and its pods stand.
struct KserveStatus {
  bool is_ready = false;                  ///< As KServe says, which may still be about an earlier number of replicas.
  bool is_hopeless = false;               ///< Waiting will not help.
  std::size_t pods = 0;                   ///< Not counting those that are being deleted.
  std::vector<std::string> pod_urls;      ///< Of the pods that are ready.
  std::vector<std::string> service_urls;  ///< Its address inside the cluster, then the one outside.
  std::string reason;                     ///< All that the cluster holds against it, on one line.
};

/// `service` may be absent, and `pods` are the service's own.
KserveStatus read_kserve_status(const Field& service, const std::vector<Field>& pods);

}  // namespace slipway
