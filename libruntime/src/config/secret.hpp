/// The cluster's secret: a file that holds one line,
/// "troupe-secret-1 " and 64 hexadecimal digits. The number is the format's version.
#pragma once

#include <string>

#include "config/cluster.hpp"

namespace troupe::config {

/// Whether the secret has been given, or its file exists.
bool has_secret(const cluster& all);

/// Makes the secret, readable by its owner alone. Returns false if there is one already.
bool make_secret(const cluster& all);

/// Stores another host's secret, in place of any that is here.
void install_secret(const cluster& all, const std::string& secret);

/// The secret in a file's text. Anything but those digits is a passphrase, and is stretched into
/// such digits. Throws `error`, which names the file as `shown`.
std::string parse_secret(std::string text, const std::string& shown);

/// The secret's text. Throws `error` if it is missing or damaged.
std::string load_secret(const cluster& all);

} // namespace troupe::config
