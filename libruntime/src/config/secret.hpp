/// The cluster's secret: the file `secret` in its state directory, which holds one line,
/// "troupe-secret-1 " and 64 hexadecimal digits. The number is the format's version.
#pragma once

#include <filesystem>
#include <string>

#include "config/cluster.hpp"

namespace troupe::config {

std::filesystem::path secret_path(const cluster& all);

/// Makes the secret, readable by its owner alone. Returns false if there is one already.
bool make_secret(const cluster& all);

/// The secret in a file's text. Throws `error`, which names the file as `shown`.
std::string parse_secret(std::string text, const std::string& shown);

/// The secret's text. Throws `error` if it is missing or damaged.
std::string load_secret(const cluster& all);

} // namespace troupe::config
