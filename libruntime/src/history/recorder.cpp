#include "history/recorder.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "protocol/inquiry.hpp"

namespace troupe::history {
namespace {

/// Past this, a flood of exceptions shows only in the spans, and so pushes out no crash.
constexpr int most_failures_at_once = 10;
constexpr std::size_t longest_note = 400;
constexpr std::size_t longest_text = 4 * limits::kib;

std::string start_of(const std::string& text, std::size_t most) {
  return text.size() <= most ? text : text.substr(0, most) + "...";
}

} // namespace

recorder::recorder(settings chosen)
    : settings_(std::move(chosen)), job_(settings_.into ? settings_.into->job() : job_entry{}),
      on_(job_.budget > 0),
      page_bytes_(std::min<std::uint64_t>(60 * limits::kib, job_.budget / 32)) {}

template <class Record> void recorder::write(const Record& record) {
  auto& open = open_[static_cast<std::size_t>(Record::kept_in)];
  open.used = codec::write_after(open.bytes, open.used, record);
  ++open.count;
  if (open.used >= page_bytes_)
    seal(Record::kept_in);
}

void recorder::seal(track which) {
  auto& open = open_.at(static_cast<std::size_t>(which));
  if (open.count == 0)
    return;
  if (new_names_) {
    count_held_back();
    revise();
  }
  settings_.into->add(std::make_shared<const page>(
      page{which, open.first, open.count, open.bytes.substr(0, std::exchange(open.used, 0))}));
  open.first += std::exchange(open.count, 0);
}

void recorder::node_opened(std::size_t slot, const std::string& name) {
  if (!on_)
    return;
  const auto place = std::find(nodes_.begin(), nodes_.end(), name) - nodes_.begin();
  if (place == std::ssize(nodes_))
    nodes_.push_back(name);
  node_in_slot_.resize(std::max(node_in_slot_.size(), slot + 1));
  node_in_slot_[slot] = static_cast<std::uint32_t>(place);
  changed_ = new_names_ = true;
}

function_tally& recorder::add_tally(function_id function, protocol::task_kind kind) {
  // The first place takes the ids that name no function, and is never listed.
  const auto place = find_function(function) != nullptr ? static_cast<std::size_t>(function) : 0;
  tallies_.resize(std::max(tallies_.size(), place + 1));
  new_names_ = true;
  return tallies_[place] = {function, kind, function_name(function)};
}

void recorder::ran(const protocol::task_spec& spec, int attempt, std::size_t slot,
                   const protocol::timing& took, const protocol::value_ptr& outcome,
                   bool interrupted) {
  if (!on_ || spec.function == no_function)
    return;
  tally_for(spec.function, spec.kind).busy_ns += took.length_ns;
  auto& run = scratch_;
  run.id = spec.id;
  run.actor = spec.actor;
  run.function = spec.function;
  run.node = node_in_slot_[slot];
  run.thread = took.thread;
  run.attempt = attempt;
  run.start_ns = (took.thread != 0 ? took.start_ns : now()) - job_.started;
  run.length_ns = took.length_ns;
  run.outcome = interrupted           ? result::interrupted
                : is_failure(outcome) ? result::failed
                                      : result::returned;
  const auto inputs_kept = std::min(spec.inputs.size(), protocol::most_awaits_listed);
  run.inputs.assign(spec.inputs.data(), spec.inputs.data() + inputs_kept);
  run.name.clear();
  if (spec.settings)
    run.name = spec.settings->name;
  run.note.clear();
  if (is_failure(outcome)) {
    const auto cause = failure_in(*outcome);
    const auto text = headline(cause);
    run.note = start_of(text, longest_note);
    const bool own_fault = took.thread != 0 || cause.kind == protocol::failure_kind::timed_out;
    if (own_fault && ++failures_noted_ <= most_failures_at_once)
      note(mark_kind::failure, spec.id, nodes_[run.node], text, cause.stack);
  }
  write(run);
}

void recorder::ran(const protocol::absorbed_calls& all, std::size_t slot) {
  if (!on_)
    return;
  for (const auto& each : all.spans) {
    const protocol::task_spec spec{
        .id = each.id, .kind = each.kind, .function = each.function, .actor = each.actor};
    begun(spec);
    ran(spec, 0, slot, each.took, nullptr, false);
    ended(spec, false);
  }
  for (const auto& each : all.others) {
    auto& tally = tally_for(each.function, each.kind);
    tally.tasks.submitted += each.count;
    tally.tasks.finished += each.count;
    tally.busy_ns += each.busy_ns;
  }
}

void recorder::note(mark_kind kind, object_id subject, const std::string& node,
                    const std::string& text, const std::string& stack) {
  if (!on_)
    return;
  job_.crashes += kind == mark_kind::crash ? 1 : 0;
  job_.recoveries += kind == mark_kind::recovery ? 1 : 0;
  changed_ = true;
  write(mark{now(), kind, subject, node, start_of(text, longest_text), stack});
}

void recorder::event(const std::string& node, const protocol::event_logged& logged) {
  if (on_)
    write(user_event{logged.time_ns, node, logged.key, logged.value.substr(0, longest_text),
                     logged.value.size()});
}

void recorder::printed(const std::string& node, const protocol::output& piece) {
  if (on_)
    write(line{now(), piece.stream == 1 ? origin::standard_output : origin::standard_error,
               level::info, node, piece.text});
}

void recorder::logged(const std::string& node, level severity, const std::string& text) {
  if (on_)
    write(line{now(), origin::log, severity, node, text});
}

member* recorder::member_for(const protocol::task_spec& origin, bool restarted) {
  auto* found = on_ ? actors_.admit(origin, restarted) : nullptr;
  changed_ = changed_ || found != nullptr;
  return found;
}

member* recorder::listed(actor_id id) {
  auto* found = on_ ? actors_.find(id) : nullptr;
  changed_ = changed_ || found != nullptr;
  return found;
}

void recorder::member_ended(actor_id id) {
  if (listed(id) != nullptr)
    actors_.end(id);
}

void recorder::count_held_back() {
  auto held = settings_.held_back ? settings_.held_back() : held_back_;
  if (held == held_back_)
    return;
  held_back_ = std::move(held);
  changed_ = true;
  for (std::size_t place = 0; place < held_back_.size(); ++place)
    if (held_back_[place] > 0)
      tally_for(static_cast<function_id>(place), protocol::task_kind::function);
}

void recorder::revise() {
  most_submitted_.resize(tallies_.size());
  summary about{job_, nodes_, {}, actors_.list()};
  for (std::size_t place = 1; place < tallies_.size(); ++place) {
    if (tallies_[place].function == no_function)
      continue;
    auto& tasks = about.functions.emplace_back(tallies_[place]).tasks;
    tasks.submitted += place < held_back_.size() ? held_back_[place] : 0;
    tasks.submitted = most_submitted_[place] = std::max(most_submitted_[place], tasks.submitted);
    about.job.tasks += tasks;
  }
  settings_.into->revise(std::move(about));
  changed_ = new_names_ = false;
}

void recorder::publish() {
  if (!on_)
    return;
  failures_noted_ = 0;
  count_held_back();
  if (changed_)
    revise();
  for (std::size_t i = 0; i < track_count; ++i)
    seal(static_cast<track>(i));
}

} // namespace troupe::history
