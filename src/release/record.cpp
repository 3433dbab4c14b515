#include "release/record.h"

#include <nlohmann/json.hpp>

namespace slipway {

Json record_json(const ReleaseRecord& record) {
  Json stages = Json::array();
  for (const StageRecord& stage : record.stages) {
    stages.push_back({{"name", stage.name}, {"status", stage.status}, {"seconds", stage.seconds}});
  }
  const SourceOptions& source = record.submission.source_options;
  const TypeCandidate* chosen = record.choice ? record.choice->chosen() : nullptr;
  Json document{{"submission_id", record.artifact ? Json(record.artifact->filename().native()) : Json{}},
                {"model_name", record.submission.name},
                {"status", record.status},
                {"error", record.error},
                {"url", record.url},
                {"timestamp", record.timestamp},
                {"model_repo", record.submission.source},
                {"step", source.step},
                {"master_weights", source.master_weights},
                {"average", source.average},
                {"lora", source.lora},
                {"model_architecture", record.architecture},
                {"model_num_parameters", record.parameters},
                {"target", target_name(chosen == nullptr ? record.submission.target : chosen->target)},
                {"choice", record.choice ? choice_json(*record.choice) : Json{}},
                {"artifact", record.artifact ? Json(record.artifact->native()) : Json{}},
                {"stages", stages},
                {"verification", record.verification ? verification_json(*record.verification) : Json{}},
                {"stress_check", record.stress_check ? load_test_json(*record.stress_check) : Json{}}};
  for (const char* unset :
       {"model_group", "developer_uid", "generation_params", "formatter", "reward_model", "num_battles", "num_wins",
        "win_ratio", "celo_rating", "family_friendly_score", "family_friendly_standard_error"}) {
    document[unset] = nullptr;
  }
  return document;
}

}  // namespace slipway
