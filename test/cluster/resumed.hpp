/// For tests that run the programs of resumed.cpp.
#pragma once

#include "support/test_cluster.hpp"

namespace test {

struct resumed_program {
  folder files;
  tally runs{files / "runs"};
  tally arrivals{files / "arrivals"};
  tally gate{files / "gate"};

  std::vector<std::string> command(const std::string& mode) const {
    return {PROGRAMS "/test_resumed", mode, files.path()};
  }
  void await_arrivals(std::size_t count) const {
    BOOST_REQUIRE(eventually([&] { return arrivals.count() >= count; }));
  }
  /// Submits "gated" as the job "night", and waits until that is at its gate.
  void submit_to(const cluster_files& nodes, const std::string& restarts = "10") const {
    auto words = command("gated");
    words.insert(words.begin(), {"submit", "--name", "night", "--restarts", restarts, "--"});
    const auto before = arrivals.count();
    const auto ran = nodes.troupe(words);
    BOOST_REQUIRE_MESSAGE(ran.out == "night\n", ran.err);
    await_arrivals(before + 1);
  }
};

/// What `troupe jobs` says of the job with that name, or nothing.
inline nlohmann::json job_named(const std::string& name, const variables& where) {
  std::vector<std::string> words{"troupe", "jobs", "--json"};
  if (where.contains("TROUPE_STATE_DIR"))
    words.insert(words.end(), {"--state-dir", where.at("TROUPE_STATE_DIR")});
  for (const auto& each : nlohmann::json::parse(run(words, where).out))
    if (each.value("name", "") == name)
      return each;
  return nlohmann::json::object();
}

} // namespace test
