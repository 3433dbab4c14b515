#include "cli/source_flags.h"

namespace slipway {

void add_selection_flags(Command& command, SourceOptions& options) {
  command.add("--step N", &options.step, "The checkpoint of a training run: a number, or 'latest'");
  command.add("--master-weights", &options.master_weights, "Read the f32 weights in DeepSpeed's ZeRO shards");
}

void add_source_flags(Command& command, SourceOptions& options) {
  add_selection_flags(command, options);
  command.add("--lora ADAPTER", &options.lora, "Merge this PEFT adapter into the weights");
  command.add("--average SOURCE", &options.average, "Take the mean with this checkpoint (repeatable)");
}

}  // namespace slipway
