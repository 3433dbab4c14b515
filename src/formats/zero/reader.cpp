#include "formats/zero/reader.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/folder.h"
#include "base/interrupt.h"
#include "formats/zero/file_names.h"
#include "formats/zero/weights.h"
#include "tensor/transforms.h"

namespace slipway {
namespace {

using OpenFile = std::function<SharedBytes(const std::string&)>;

void append(std::vector<NamedTensor>& all, std::vector<NamedTensor> more) {
  std::ranges::move(more, std::back_inserter(all));
}

/// The files of one save, checked against each other.
class ZeroSave {
 public:
  ZeroSave(std::string origin, std::span<const std::string> names, const OpenFile& open)
      : origin_{std::move(origin)},
        files_{within(origin_, [&] { return sort_zero_files(names); })},
        model_{read_model_states(open(files_.model_states[0]), 0)} {
    if (model_.groups.empty()) return;
    if (files_.optimizer_states.empty()) refuse_without_masters();
    read_masters(open);
    within(origin_, [&] { require_ranks(files_.model_states, stage() == 3 ? ranks() : 1, "model_states"); });
    read_frozen_pieces(open);
  }

  int stage() const { return optimizers_.empty() ? model_.configured_stage : optimizers_[0].stage; }
  std::size_t ranks() const { return optimizers_.empty() ? model_.data_parallel_ranks : optimizers_[0].ranks; }
  std::uint64_t master_bytes() const { return master_bytes_; }

  Checkpoint checkpoint() const {
    Checkpoint result = model_.module;
    result.origin = origin_;
    result.format = "zero";
    result.tensors = within(origin_, [&] {
      return assemble_state_dict(model_, stage() == 3 ? join_stage_3() : join_stages_to_2(), stage() == 3);
    });
    if (optimizers_.empty()) return result;
    const std::string reason = fmt::format("is optimizer state, in each of {} ranks, and was not read", ranks());
    for (const std::string& path : optimizers_[0].unread) result.consumed.push_back({path, "dropped", reason});
    std::set<std::string> globals{result.inert_globals.begin(), result.inert_globals.end()};
    globals.insert(optimizers_[0].inert_globals.begin(), optimizers_[0].inert_globals.end());
    result.inert_globals.assign(globals.begin(), globals.end());
    return result;
  }

 private:
  [[noreturn]] void refuse_without_masters() const {
    const bool module_is_whole = !parse_zero_file_name(files_.model_states[0])->rank;
    throw Error{
        Kind::bad_input, "{}: has no *_optim_states.pt, which hold the master weights; restore them{}", origin_,
        module_is_whole ? fmt::format(", or give the file {} for the 16-bit weights", files_.model_states[0]) : ""};
  }

  [[noreturn]] void refuse_stranger(const std::string& file, std::string_view difference) const {
    throw Error{Kind::bad_input, "{}: {} differs from rank 0 in its {}; the files are not all from one save", origin_,
                file, difference};
  }

  void read_masters(const OpenFile& open) {
    for (const std::string& name : files_.optimizer_states) {
      throw_if_interrupted();
      OptimizerStates& states = optimizers_.emplace_back(read_optimizer_states(open(name), optimizers_.size()));
      master_bytes_ += states.master_bytes;
      if (optimizers_.size() == 1) {
        within(origin_, [&] { require_ranks(files_.optimizer_states, ranks(), "optim_states"); });
        continue;
      }
      if (states.stage != stage() || states.ranks != ranks()) refuse_stranger(name, "stage or number of ranks");
      if (states.step && optimizers_[0].step && states.step != optimizers_[0].step) refuse_stranger(name, "step");
      states.unread = {};
    }
  }

  void read_frozen_pieces(const OpenFile& open) {
    for (const Tensor& piece : model_.frozen_values) frozen_pieces_.push_back({piece});
    for (std::size_t rank = 1; rank < files_.model_states.size(); ++rank) {
      throw_if_interrupted();
      const std::string& name = files_.model_states[rank];
      const ModelStates other = read_model_states(open(name), rank);
      if (other.step != model_.step) refuse_stranger(name, "step");
      if (other.frozen != model_.frozen) refuse_stranger(name, "frozen parameters");
      for (std::size_t i = 0; i < frozen_pieces_.size(); ++i) frozen_pieces_[i].push_back(other.frozen_values[i]);
    }
  }

  std::vector<NamedTensor> join_stages_to_2() const {
    std::vector<NamedTensor> parameters;
    for (std::size_t rank = 0; rank < optimizers_.size(); ++rank) {
      if (optimizers_[rank].masters.size() == model_.groups.size()) continue;
      throw Error{Kind::bad_input, "{} has {} groups of parameters, but the model has {}; they are not from one save",
                  files_.optimizer_states[rank], optimizers_[rank].masters.size(), model_.groups.size()};
    }
    for (std::size_t group = 0; group < model_.groups.size(); ++group) {
      std::vector<Tensor> slices;
      slices.reserve(optimizers_.size());
      for (const OptimizerStates& rank : optimizers_) slices.push_back(rank.masters[group]);
      append(parameters, join_group(model_.groups[group], std::move(slices)));
    }
    for (std::size_t i = 0; i < model_.frozen.size(); ++i) {
      const auto& [name, shape] = model_.frozen[i];
      if (model_.frozen_values[i].shape() != shape) {
        throw Error{Kind::bad_input, "frozen parameter {:?} does not have its shape {}", name, format_shape(shape)};
      }
      parameters.push_back({name, model_.frozen_values[i]});
    }
    return parameters;
  }

  std::vector<NamedTensor> join_stage_3() const {
    if (optimizers_.empty()) {
      throw Error{Kind::bad_input, "is a stage 3 save without an optimizer, so no file holds its weights"};
    }
    // A rank's vectors are cut by size, not by group.
    std::vector<ParameterShape> trained;
    for (const auto& group : model_.groups) trained.insert(trained.end(), group.begin(), group.end());
    std::vector<Tensor> shares;
    shares.reserve(optimizers_.size());
    for (const OptimizerStates& rank : optimizers_) shares.push_back(concatenate(rank.masters));
    std::vector<NamedTensor> parameters = join_pieces(trained, std::move(shares));
    for (std::size_t i = 0; i < model_.frozen.size(); ++i) {
      within(fmt::format("frozen parameter {:?}", model_.frozen[i].name),
             [&] { append(parameters, join_pieces({model_.frozen[i]}, frozen_pieces_[i])); });
    }
    return parameters;
  }

  std::string origin_;
  ZeroFileSet files_;
  ModelStates model_;
  std::vector<OptimizerStates> optimizers_;
  std::vector<std::vector<Tensor>> frozen_pieces_;  ///< By parameter, then by rank.
  std::uint64_t master_bytes_ = 0;
};

}  // namespace

Checkpoint read_zero(const std::string& origin, std::span<const std::string> names, const OpenFile& open) {
  return ZeroSave{origin, names, open}.checkpoint();
}

ZeroSurvey survey_zero(const std::filesystem::path& tag_folder) {
  ZeroSurvey survey;
  const std::vector<std::string> names = list_folder(tag_folder);
  for (const std::string& name : names) {
    std::error_code error;
    const std::uint64_t bytes = std::filesystem::file_size(tag_folder / name, error);
    if (error || !is_zero_folder({&name, 1})) continue;
    (name.ends_with("optim_states.pt") ? survey.optimizer_bytes : survey.weight_bytes) += bytes;
  }
  try {
    const ZeroSave save{tag_folder, names, [&](const std::string& name) { return open_file(tag_folder / name); }};
    save.checkpoint();
    const std::uint64_t master_bytes = std::min(save.master_bytes(), survey.optimizer_bytes);
    return {save.stage(), save.ranks(), survey.weight_bytes + master_bytes, survey.optimizer_bytes - master_bytes};
  } catch (const Error& error) {
    if (error.kind() == Kind::interrupted) throw;
    survey.problem = error.what();
    return survey;
  }
}

}  // namespace slipway
