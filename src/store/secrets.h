#pragma once

#include <string>
#include <string_view>

/// Making text fit to be shown.
namespace slipway {

/// An empty `secret` hides nothing.
std::string without_secret(std::string text, std::string_view secret);

/// Hides what stands before the host, as in the https://user:TOKEN@host/name of a Git remote.
std::string without_login(std::string address);

}  // namespace slipway
