/// Shipping a job's executable and libraries to its nodes, which keep each under its SHA-256.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "core/descriptor.hpp"
#include "core/libraries.hpp"
#include "net/stream.hpp"

namespace troupe::node {

/// An executable or a library, as it is sent.
class program_file {
public:
  /// Throws `error`.
  explicit program_file(const std::filesystem::path& file = "/proc/self/exe");

  const std::string& hash() const { return hash_; }
  std::string_view bytes() const { return bytes_.view(); }

private:
  mapping bytes_;
  std::string hash_;
};

struct offered_file {
  /// Empty for the executable, which comes first.
  std::string name;
  std::string hash;
  std::uint64_t size;
};

/// An executable with its libraries.
class program {
public:
  /// Throws `error`.
  explicit program(const std::filesystem::path& executable = "/proc/self/exe",
                   const std::vector<library>& libraries = own_libraries());

  /// Of all its files, and their names.
  const std::string& hash() const { return hash_; }

  /// Sends the files that the node lacks. Throws `link_error`.
  void ship(net::stream& node) const;

private:
  std::deque<program_file> files_;
  std::vector<offered_file> offer_;
  std::string hash_;
};

/// A node's programs, each a `program_folder` under its hash. They share the files that they have
/// in common. Thread-safe.
class executable_cache {
public:
  /// Throws `error` if the folder cannot be made.
  explicit executable_cache(std::filesystem::path folder);

  std::filesystem::path path_of(const std::string& hash) const;

  /// The other end of `ship`.
  void receive(net::stream& driver);

  /// Keeps a program in the cache for as long as a job may start workers from it.
  void pin(const std::string& hash);
  void unpin(const std::string& hash);
  /// Keeps a program, or one file, for as long as the result lives.
  std::shared_ptr<const void> pinned(const std::string& hash);

private:
  /// Gives why it could not, or nothing.
  std::string store(net::stream& driver, const offered_file& offered);
  void evict();

  std::filesystem::path folder_;
  std::filesystem::path files_ = folder_ / "files";
  std::mutex mutex_;
  std::multiset<std::string> in_use_;
};

} // namespace troupe::node
