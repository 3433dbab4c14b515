#pragma once

#include "base/field.h"
#include "model/architecture.h"

/// The parts of read_config and write_config that have files of their own.
namespace slipway {

/// Far above any real model, and low enough that no product of sizes overflows.
inline constexpr std::int64_t max_config_size = 1 << 24;

/// A positive number that fits in f32.
inline double positive_number(const Field& field, double if_absent) { return field.number(1e-37, 1e37, if_absent); }

/// read_config() for a known family, whatever head the config's class has.
ModelSpec read_spec(const Json& config, const Architecture& architecture);

/// Needs the sizes.
void read_windows(const Field& config, const WindowRules& rules, ModelSpec& spec);
void write_windows(const ModelSpec& spec, const WindowRules& rules, Json& config);

/// Needs the sizes and the windows.
void read_rotation(const Field& config, const RotaryRules& rules, ModelSpec& spec);
void write_rotation(const ModelSpec& spec, const RotaryRules& rules, Json& config);

}  // namespace slipway
