/// Shipping a job's executable to its nodes, which keep it under its SHA-256.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>

#include "core/descriptor.hpp"
#include "net/stream.hpp"

namespace troupe::node {

/// A program's file.
class executable {
public:
  /// Throws `error`.
  explicit executable(const std::filesystem::path& file = "/proc/self/exe");

  const std::string& hash() const { return hash_; }
  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

  /// Sends it, unless the node has it already. Throws `link_error`.
  void ship(net::stream& node) const;

private:
  descriptor file_;
  mapping bytes_;
  std::string hash_;
};

/// A node's folder of executables. Thread-safe.
class executable_cache {
public:
  /// Throws `error` if the folder cannot be made.
  explicit executable_cache(std::filesystem::path folder);

  std::filesystem::path path_of(const std::string& hash) const;

  /// The other end of `ship`.
  void receive(net::stream& driver);

  /// Keeps an executable in the cache for as long as a job may start workers from it.
  void pin(const std::string& hash);
  void unpin(const std::string& hash);

private:
  void store(net::stream& driver, const std::string& hash, std::uint64_t size);
  void evict();

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::multiset<std::string> in_use_;
};

} // namespace troupe::node
