#pragma once

#include "base/json.h"
#include "chat/settings.h"
#include "release/form.h"

/// The fields of a submission that say how it replies.
namespace slipway {

ChatSettings read_chat_settings(Form& submission);

/// `generation_params`, `formatter`, `reward_formatter` and `reward_max_token_input`, each null if it is not set.
Json chat_settings_json(const ChatSettings& settings);

/// An object without its nulls, or null if that leaves nothing.
Json given_fields(const Json& object);

}  // namespace slipway
