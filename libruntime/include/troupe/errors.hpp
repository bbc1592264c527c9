#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace troupe {

namespace protocol {
struct failure;
}

/// The base of every error that Troupe throws. Thrown as itself for bad arguments and configs.
class error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// An error that a ref holds in place of a value. Thrown as itself when a detached actor or the
/// head cannot take a request.
class remote_error : public error {
public:
  explicit remote_error(std::shared_ptr<const protocol::failure> cause);

  /// The task or actor that failed first: its `name` option, or its function. May be empty.
  std::string function() const;
  /// Where it failed. Empty if it reached no node.
  const std::string& node() const;
  /// For the runtime, which passes a first cause on unchanged.
  const protocol::failure& cause() const { return *cause_; }

private:
  std::shared_ptr<const protocol::failure> cause_;
};

/// A task or method threw an exception. A standard one, or one named in `send_exceptions`, can be
/// caught as itself too.
class task_failed : public remote_error {
public:
  using remote_error::remote_error;
  /// The exception's type, such as "std::out_of_range".
  const std::string& type() const;
  /// The exception's `what()`.
  const std::string& text() const;
};

/// The task or call was in a cycle of waits, which its message names, and was failed to break that.
class deadlock : public task_failed {
public:
  using task_failed::task_failed;
};

/// The process died inside a `once`, whose effect may or may not have happened.
class outcome_unknown : public task_failed {
public:
  using task_failed::task_failed;
};

/// A task or call killed its process, or lost its node, and will not be run again.
class worker_crashed : public remote_error {
public:
  using remote_error::remote_error;
  /// The fatal signal's number, or 0 if there was none.
  int signal() const;
  /// The crashing thread's stack, a frame a line. Empty after SIGKILL.
  const std::string& stack() const;
};

/// The actor has stopped, or has failed and will not be restarted.
class actor_died : public remote_error {
public:
  using remote_error::remote_error;
};

/// No copy of the object is left and it cannot be rebuilt, there was no room to store it, or a
/// rerun could not repeat what its first run had sent.
class object_lost : public remote_error {
public:
  using remote_error::remote_error;
};

/// A promise was never set, or a channel never closed, and nobody is left who could do that.
class broken_promise : public remote_error {
public:
  using remote_error::remote_error;
};

/// The task was cancelled, or its job ended first.
class cancelled : public remote_error {
public:
  using remote_error::remote_error;
};

/// A task outran its `timeout`, or a timed `get` or a deadline ran out.
class timed_out : public remote_error {
public:
  using remote_error::remote_error;
};

/// No node can run the task or actor.
class unschedulable : public remote_error {
public:
  using remote_error::remote_error;
};

/// The cluster does not answer, or refuses this program's secret.
class cluster_unreachable : public remote_error {
public:
  using remote_error::remote_error;
};

} // namespace troupe
