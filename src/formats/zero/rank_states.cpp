#include "formats/zero/rank_states.h"

#include <algorithm>

#include "base/error_context.h"
#include "formats/torch/census.h"
#include "formats/torch/state_dict.h"
#include "formats/torch/view.h"
#include "formats/zero/file_names.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

using Type = PickleValue::Type;

// Lists can repeat one shared dict, so the size of the pickle does not bound these.
constexpr std::size_t max_parameters = 200'000;

Tensor widened(Tensor tensor) { return info(tensor.dtype()).floating ? cast(std::move(tensor), DType::f32) : tensor; }

Tensor read_state_tensor(const TorchArchive& archive, const PickleValue& value, std::string_view what) {
  return within(what, [&] { return view_tensor(archive, read_view(archive, value)); });
}

/// Ranks' files look alike, and only the name of the folder inside the zip tells one that was copied over another.
void check_rank(const TorchArchive& archive, std::size_t rank) {
  const auto saved = parse_zero_file_name(archive.saved_as() + ".pt");
  if (saved && saved->rank && *saved->rank != rank) {
    throw Error{Kind::bad_input, "was saved by rank {} and renamed; restore the file of rank {}", *saved->rank, rank};
  }
}

void check_layout(const PickleValue& root) {
  const PickleValue& degrees = root["checkpoint_parallel_dimensions"];
  if (degrees["pp_degree"].number > 1) refuse_zero_layout("pipeline-parallel", "its pp_degree");
  if (degrees["tp_degree"].number > 1) refuse_zero_layout("tensor-parallel", "its tp_degree");
  if (root["mp_world_size"].number > 1) refuse_zero_layout("tensor-parallel", "its mp_world_size");
  // The folder that shows this may not have been copied along. Only stage 3 acts on the setting.
  const PickleValue& zero = root["ds_config"]["zero_optimization"];
  if (zero["stage"].number == 3 && zero["offload_optimizer"]["device"].is_text("nvme")) {
    refuse_zero_layout("NVMe-offloaded", "its offload_optimizer setting");
  }
  for (const std::string_view key : {"ds_autoep_layers", "autoep_layers"}) {
    if (!root[key].items.empty()) refuse_zero_layout("expert-parallel (AutoEP)", fmt::format("its {}", key));
  }
}

std::vector<ParameterShape> read_shapes(const PickleValue& dict, std::string_view what) {
  if (dict.items.size() / 2 > max_parameters) throw Error{Kind::bad_input, "{} lists too many parameters", what};
  std::vector<ParameterShape> shapes;
  for (const auto& [name, shape] : dict.as_entries(what)) {
    shapes.push_back({tensor_name("", std::string{name}), shape->as_counts(fmt::format("the shape of {:?}", name))});
  }
  return shapes;
}

std::vector<std::vector<ParameterShape>> read_groups(const PickleValue& list) {
  std::vector<std::vector<ParameterShape>> groups;
  if (list.is(Type::none)) return groups;
  std::size_t count = 0;
  for (const PickleValue* group : list.as_sequence("param_shapes")) {
    count += 1 + groups.emplace_back(read_shapes(*group, "a group of param_shapes")).size();
    if (count > max_parameters) throw Error{Kind::bad_input, "param_shapes lists too many parameters"};
  }
  return groups;
}

void read_frozen(const TorchArchive& archive, ModelStates& states) {
  const PickleValue& shapes = archive.root()["frozen_param_shapes"];
  if (shapes.items.empty()) return;
  states.frozen = read_shapes(shapes, "frozen_param_shapes");
  const auto entries = archive.root()["frozen_param_fragments"].as_entries("frozen_param_fragments");
  const std::map<std::string_view, const PickleValue*> fragments{entries.begin(), entries.end()};
  for (const ParameterShape& parameter : states.frozen) {
    const std::string what = fmt::format("frozen parameter {:?}", parameter.name);
    const auto found = fragments.find(parameter.name);
    if (found == fragments.end()) throw Error{Kind::bad_input, "{} has a shape but no values", what};
    states.frozen_values.push_back(widened(read_state_tensor(archive, *found->second, what)));
  }
  std::erase_if(states.module.consumed,
                [](const ConsumedTensor& tensor) { return tensor.name.starts_with("frozen_param_fragments."); });
}

std::map<std::string, std::string> read_owners(const PickleValue& shared) {
  std::map<std::string, std::string> owners;
  if (shared.items.empty()) return owners;
  for (const auto& [alias, owner] : shared.as_entries("shared_params")) {
    owners.emplace(tensor_name("", std::string{alias}), owner->as_text("each value of shared_params"));
  }
  return owners;
}

/// A number, or a list with one for each group. Groups of experts are spread over fewer ranks than the rest.
std::size_t read_rank_count(const PickleValue& count) {
  if (count.items.empty()) return count.as_count("partition_count");
  for (const PickleValue* item : count.items) {
    if (item->number != count.items[0]->number) refuse_zero_layout("expert-parallel", "its uneven partition_count");
  }
  return count.items[0]->as_count("partition_count");
}

/// An enum is pickled as a call with its value. The optimizer for bf16 with f32 gradients saves no stage, and is laid
/// out like stage 1.
int read_stage(const PickleValue& optimizer) {
  const PickleValue* stage = &optimizer["zero_stage"];
  if (stage->is(Type::none)) return 1;
  if (stage->is(Type::call) && stage->arguments->items.size() == 1) stage = stage->arguments->items[0];
  if (stage->as_count("zero_stage") > 3) throw Error{Kind::bad_input, "has the unknown ZeRO stage {}", stage->number};
  return static_cast<int>(stage->number);
}

std::optional<double> read_step(const TorchArchive& archive, const PickleValue& inner_optimizer) {
  const PickleValue& states = inner_optimizer["state"];
  if (states.items.size() < 2) return std::nullopt;
  const PickleValue& step = (*states.items[1])["step"];
  if (step.is(Type::integer)) return step.number;
  if (!is_pickled_tensor(step)) return std::nullopt;
  const Tensor count = read_state_tensor(archive, step, "the optimizer's step");
  if (count.values() != 1 || !info(count.dtype()).floating) return std::nullopt;
  return count.to_f32()[0];
}

}  // namespace

ModelStates read_model_states(const SharedBytes& file, std::size_t rank) {
  const TorchArchive archive{file};
  return within(file->name(), [&] {
    const PickleValue& root = archive.root();
    check_rank(archive, rank);
    check_layout(root);
    if (!root["module"].is(Type::dict)) throw Error{Kind::bad_input, "has no 'module', so it is not DeepSpeed's"};
    ModelStates states{read_state_dict(archive, &root["module"]), read_groups(root["param_shapes"])};
    for (NamedTensor& named : states.module.tensors) named.tensor = widened(std::move(named.tensor));
    read_frozen(archive, states);
    for (const PickleValue* name : root["buffer_names"].items) states.buffer_names.emplace(name->text);
    states.owners = read_owners(root["shared_params"]);
    states.configured_stage = static_cast<int>(root["ds_config"]["zero_optimization"]["stage"].number);
    states.data_parallel_ranks = std::max<std::int64_t>(root["dp_world_size"].number, 1);
    states.step = root["global_steps"].number;
    return states;
  });
}

OptimizerStates read_optimizer_states(const SharedBytes& file, std::size_t rank) {
  const TorchArchive archive{file};
  return within(file->name(), [&] {
    check_rank(archive, rank);
    const PickleValue& optimizer = archive.root()["optimizer_state_dict"];
    OptimizerStates states{read_stage(optimizer), read_rank_count(optimizer["partition_count"])};
    const std::string_view key = states.stage == 3 ? "fp32_flat_groups" : "single_partition_of_fp32_groups";
    const auto& masters = optimizer[key].as_sequence(key);
    if (masters.empty() || masters.size() > max_parameters) {
      throw Error{Kind::bad_input, "{} has {} groups of master weights", key, masters.size()};
    }
    for (const PickleValue* value : masters) {
      Tensor master = read_state_tensor(archive, *value, key);
      if (master.shape().size() != 1 || !info(master.dtype()).floating) {
        throw Error{Kind::bad_input, "{} must hold floating-point vectors, not {} {}", key, master.dtype(),
                    format_shape(master.shape())};
      }
      states.master_bytes += master.bytes();
      states.masters.push_back(widened(std::move(master)));
    }
    states.step = read_step(archive, optimizer[states.stage == 3 ? "optimizer_state_dict" : "base_optimizer_state"]);
    states.unread = TensorCensus{archive.root()}.paths({masters.begin(), masters.end()});
    states.inert_globals = inert_globals_of(archive);
    return states;
  });
}

}  // namespace slipway
