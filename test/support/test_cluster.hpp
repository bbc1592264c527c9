#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <troupe/troupe.hpp>

#include "support/checks.hpp"
#include "support/process.hpp"

namespace test {

/// An address on loopback that no other running test uses.
std::string unused_address();

/// A config for nodes a, b, c and so on, each with the further lines given. The head is a, and
/// `[cluster]` has the lines in `settings`.
class cluster_files {
public:
  explicit cluster_files(const std::vector<std::string>& nodes, const std::string& settings = {});

  const std::string& config() const { return config_; }
  const std::string& address(const std::string& node) const { return addresses_.at(node); }
  std::string state(const std::string& name) const { return files_ / ("state/" + name); }
  std::string secret() const { return state("secret"); }
  variables environment() const { return {{"TROUPE_CLUSTER", config_}}; }
  troupe::runtime_options options() const { return {.cluster = config_}; }

  finished troupe(std::vector<std::string> words) const;
  nlohmann::json status() const;
  nlohmann::json status(const std::string& node) const;

protected:
  folder files_;
  std::string config_ = files_ / "cluster.toml";
  std::map<std::string, std::string> addresses_;
};

/// Those nodes, running as children of the test.
class cluster : public cluster_files {
public:
  explicit cluster(const std::vector<std::string>& nodes = {"cpus = 2", "cpus = 2", "cpus = 2"},
                   const std::string& settings = {});
  /// Prints the nodes' logs if the test has failed.
  ~cluster();

  /// Returns once it has joined.
  void start(const std::string& name, variables extra = {});
  void kill(const std::string& name) { nodes_.erase(name); }
  process& node(const std::string& name) { return *nodes_.at(name); }

private:
  std::map<std::string, std::unique_ptr<process>> nodes_;
};

/// Whether the tests were run with `-- three_nodes`.
bool wants_three_nodes();

/// A job on two embedded CPUs, or on three nodes if those are wanted.
class job {
public:
  job();

  tally new_tally() { return {files_ / std::to_string(++tallies_)}; }

private:
  folder files_;
  int tallies_ = 0;
  std::optional<cluster> cluster_;
  std::optional<troupe::runtime> runtime_;
};

/// Options for an embedded node, whatever the environment says.
inline troupe::runtime_options alone(int cpus) { return {.cluster = "", .cpus = cpus}; }

} // namespace test
