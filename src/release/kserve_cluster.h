#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/field.h"

namespace slipway {

/// One platform's objects in one namespace, through kubectl. Services go by their names in the cluster. Every call
/// throws Kind::environment with the cluster's reason.
struct KserveCluster {
  std::string platform_id;
  std::optional<std::string> name_space;
  std::function<void()> throw_if_cancelled;

  /// Absent if there is none.
  Field service(const std::string& name) const;
  /// The ids of the deployments that have one.
  std::vector<std::string> deployment_ids() const;
  /// By the name of their service.
  std::map<std::string, std::vector<Field>> pods() const;

  void apply(const std::string& manifest) const;
  /// With its key. One that is not there is no error.
  void remove(const std::string& name) const;
};

}  // namespace slipway
