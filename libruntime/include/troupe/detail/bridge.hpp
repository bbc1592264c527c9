/// The untyped calls from the public templates into the runtime.
#pragma once

#include <cstdint>
#include <forward_list>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <troupe/detail/buffer.hpp>
#include <troupe/detail/coroutine.hpp>
#include <troupe/detail/handle.hpp>
#include <troupe/detail/shape.hpp>
#include <troupe/options.hpp>

namespace troupe::detail {

/// A function's place in the order of registration, which every process of one executable shares.
enum class function_id : std::uint32_t {};

/// An object's bytes, which stay valid while `pin` lives.
struct pinned_bytes {
  std::string_view data;
  std::shared_ptr<const void> pin;
};

/// One run of a registered function, as the generated code sees it.
class invocation {
public:
  /// The actor's state: set by a constructor, read by methods.
  void* self = nullptr;

  /// Where to read the next argument that was passed by value.
  virtual reader& arguments() = 0;
  /// The next argument that was passed as a ref. Its bytes stay valid until the run ends.
  virtual reader next_input() = 0;
  /// Follows the last argument, and gives what `reader::end_value` does.
  virtual std::shared_ptr<void> end_arguments() = 0;
  virtual void set_result(writer& result) = 0;
  /// For a function that `is_coroutine`: what does all of the above, as it is advanced.
  virtual void leave_to(coroutine body) {
    while (body.advance() != nullptr) {
    }
  }

protected:
  ~invocation() = default;
};

struct function_info {
  void (*run)(invocation&) = nullptr;
  /// A compiler's description of `label<...>`, from which a name is cut for display.
  const char* label = nullptr;
  /// What other executables know it by. See `portable_name`.
  const std::type_info* identity = nullptr;
  std::uint64_t layout = 0;
  const std::type_info* actor_type = nullptr;
  /// For constructors only.
  void (*destroy)(void*) = nullptr;
  bool is_trivially_destructible = false;
  /// For constructors of types that can be serialised. `load` gives a new state, or throws.
  void (*save)(const void* self, writer& out) = nullptr;
  void* (*load)(reader& in) = nullptr;
  void (*after_restore)(void* self) = nullptr;
  const shape& (*state)() = nullptr;
  /// The shapes of the arguments, and of any result.
  std::span<const shape_part> values{};
  /// For constructors: the layout of their arguments alone.
  std::uint64_t values_layout = 0;
  /// Whether the program may have workers call it as they start.
  bool at_start = false;
  /// It is a `const` method.
  bool is_const = false;
  bool is_coroutine = false;
  /// It returns a promise, or a stream.
  bool replies_later = false;
  bool makes_stream = false;
  /// Some parameter views the bytes of its argument. If none does, those are needed only to load
  /// it.
  bool reads_in_place = false;
};

function_id register_function(const function_info& info) noexcept;

/// A call on its way out.
struct request {
  function_id function{};
  writer arguments;
  std::vector<const handle*> inputs;
  /// It is for a durable actor, whose executable may have been built to await other arguments than
  /// this one. So each argument is a value of its own: one of `parts`, or else the next input.
  bool apart = false;
  std::vector<std::optional<std::string>> parts;
  /// The refs and actors inside the parts, and the parts that are too large to carry.
  std::vector<handle> inside_parts;
  std::forward_list<handle> large_parts;
};

/// Makes the arguments written so far the next part.
void set_apart(request& call);
/// Whether an actor with these options is to be detached. Throws `error` if it cannot be.
bool will_detach(const actor_options* options, const handle* supervisor);

handle submit(request& call, const task_options* options);
/// A null `supervisor` or `parent` is the job's root.
handle spawn(request& call, const actor_options* options, const handle* supervisor);
/// The same, but empty if a live actor has the name.
handle try_spawn(request& call, const actor_options& options);
handle supervise(const supervisor_options& options, const handle* parent);
handle call(request& call, const handle& actor);
handle stop(const handle& actor);
handle find(std::string_view name, const std::type_info& type, bool required);
handle entity(const std::type_info& type, std::string_view key);

/// Has every worker make the call before its first task. `global` is the bytes of any that it sets.
void add_start_step(request& call, std::string_view global);

handle put(writer& value);
pinned_bytes open(const handle& target, std::optional<duration> timeout);
/// Reads the steady clock, which does not count as a call's own reading.
duration unwatched_now();
/// Asks for many values at once, so that opening them in turn costs one round trip.
void prefetch(const std::vector<const handle*>& targets);
std::vector<bool> wait(const std::vector<const handle*>& targets, std::size_t count,
                       std::optional<duration> timeout);
bool cancel(const handle& target);

/// Consecutive items of a `map`, which are dealt in turn to that many tasks.
struct map_block {
  std::uint64_t first;
  std::uint64_t items;
  std::uint64_t chunks;
};
std::vector<map_block> plan_map(std::uint64_t items, std::size_t cpus, bool one_each);
/// Waits for the blocks' tasks. If any fails, it cancels the rest, and throws the error of the
/// first item that has.
void await_map(const std::vector<map_block>& blocks, const std::vector<const handle*>& chunks);
/// For a task of `map` to set: the index of the item that an exception would be blamed on.
std::optional<std::uint64_t>& current_item();
/// A number that differs in a forked child from what it was before the fork.
const int& fork_count();
[[noreturn]] void end_forked_child();
bool reconstruct(const handle& target);

using result_sink = std::function<void(writer&)>;
pinned_bytes run_once(const std::function<void(const result_sink&)>& effect);

} // namespace troupe::detail
