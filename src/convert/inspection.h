#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "convert/run.h"
#include "convert/value_scan.h"
#include "model/spec.h"
#include "tensor/tensor.h"

namespace slipway {

struct StoredTensor {
  std::string name;
  std::string dtype;
  Shape shape;
  std::uint64_t bytes = 0;
  std::optional<ValueStats> stats;  ///< Nothing if it was not scanned.
};

/// One model or adapter, under the names and types that its files use.
struct ModelInspection {
  std::string path;
  std::string format;
  std::optional<std::string> architecture;
  std::optional<std::string> base_model;    ///< Of an adapter that names one.
  std::optional<std::string> quantization;  ///< Of safetensors or a pickle: "bnb-nf4", "fp8", "gptq".
  std::vector<StoredTensor> tensors;
  std::uint64_t parameters = 0;  ///< Without masks, rotary tables and scales, and with tied tensors counted once.
  std::uint64_t bytes = 0;
  std::optional<ModelSpec> spec;    ///< Nothing if Slipway cannot run the model,
  std::string why_unsupported;      ///< for this reason.
  std::vector<std::string> labels;  ///< Of a sequence classifier that it can run.
  std::vector<std::string> inert_globals;
  std::vector<std::string> problems;
  bool scanned = false;
};

struct Inspection {
  std::optional<ModelInspection> model;    ///< Nothing for a run with no model of its own.
  std::vector<RunCheckpoint> checkpoints;  ///< Of a run in which no step was chosen.
};

struct InspectOptions {
  StepChoice choice;
  bool stats = false;  ///< Read all values, which downloads a model from the Hub.
  std::size_t threads = 1;
};

/// Works for any architecture, from headers alone. Throws only if the files are missing or damaged.
Inspection inspect(const std::string& source, const InspectOptions& options);

Json inspection_json(const Inspection& inspection);

/// For a terminal.
std::string inspection_text(const Inspection& inspection);

}  // namespace slipway
