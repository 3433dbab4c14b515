#pragma once

#include "store/source_folder.h"
#include "tensor/checkpoint.h"

namespace slipway {

enum class SideFileChoice { config, all };

/// Gives the checkpoint the config and side files of the weights in `folder`, and lists them among its inputs. What a
/// DeepSpeed tag folder lacks comes from its checkpoint, and what a checkpoint lacks from its run. Custom code comes
/// from the config's folder, and the tokenizer's files all come from one folder.
void add_side_files(Checkpoint& checkpoint, const SharedFolder& folder, SideFileChoice choice);

}  // namespace slipway
