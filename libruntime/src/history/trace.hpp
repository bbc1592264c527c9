/// The past of one task, actor or object, and what it came from.
#pragma once

#include <optional>

#include "core/json.hpp"
#include "history/source.hpp"
#include "history/waits.hpp"

namespace troupe::history {

struct moment {
  timestamp time;
  std::string text;
  std::string stack{};
};

/// One object of a lineage.
struct ancestor {
  object_id id{};
  std::string subject{};
  /// How many steps it is from the object asked about.
  int depth = 0;
  /// What it was made from: its inputs, and a call's actor.
  std::vector<object_id> inputs{};
  /// "waiting", "done", "failed", "rebuilt", or "unknown" if no record of it is left.
  std::string state{};
};

struct trace {
  /// Zero if it is about the whole job.
  object_id id{};
  std::string subject{};
  /// The most recent moments, oldest first.
  std::vector<moment> past{};
  std::vector<chain> now{};
  /// The object itself, and then its nearest ancestors.
  std::vector<ancestor> lineage{};
  /// What could not be found out.
  std::vector<std::string> notes{};
};

/// Traces the task, actor or object with that id or name, if the job knows one. With an empty
/// `word`, it gives what the whole job waits for. Throws `error`.
std::optional<trace> tell(source& from, const job_entry& job, const std::string& word);

json to_json(const trace& told);

} // namespace troupe::history
