#include "node/resumable_job.hpp"

#include "config/secret.hpp"
#include "core/text.hpp"
#include "lineage/resume/record_image.hpp"
#include "node/exit_discard.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace protocol;

namespace {

void warn_of_kept_record(const std::string& name, const std::exception& problem) {
  observe::log(level::warn,
               "job {0} has finished, but its record stays until `troupe discard {0}`: {1}", name,
               problem.what());
}

void discard_record(const std::string& name, const std::optional<config::cluster>& cluster,
                    const std::filesystem::path& state_dir) try {
  if (!cluster)
    return void(discard_local_job(state_dir, name));
  const net::dialler dialler(load_secret(*cluster));
  job_line(dialler, *cluster).call(discard_job{name});
} catch (const std::exception& problem) {
  warn_of_kept_record(name, problem);
  observe::await_log();
}

} // namespace

resumable_job::resumable_job(settings chosen, const std::optional<config::cluster>& cluster,
                             const std::filesystem::path& state_dir, store::object_store& store)
    : settings_(std::move(chosen)), header_{{random_id().high, resumable_mark},
                                            {program_invocation_short_name, program().hash()},
                                            digest_of_functions()} {
  if (cluster)
    remote_ = std::make_unique<remote_record>(*cluster, settings_.name, settings_.attempt);
  else
    dispatcher_rows_.emplace(local_.emplace(state_dir, settings_.name).rows(), "D");
  try {
    open(store);
  } catch (const codec::malformed&) {
    refuse("its record is damaged, and is left as it is");
  }
  if (settings_.attempt != 0 || settings_.is_named_in_code)
    return;
  note_unfinished_runtime();
  late_discard_ = std::bind_front(discard_record, settings_.name, cluster, state_dir);
}

resumable_job::~resumable_job() {
  stop();
  if (local_ && is_removed_)
    local_->remove();
}

void resumable_job::refuse(const std::string& why) const {
  throw error(fmt::format("cannot resume job {0}: {1}. To start afresh, run `troupe discard {0}`",
                          settings_.name, why));
}

void resumable_job::open(store::object_store& store) {
  auto& record = record_.emplace(rows());
  if (const auto stored = record.read_header()) {
    check_program(*stored);
    header_.job = stored->job;
    header_.runs = stored->runs;
    header_.summary = stored->summary;
  } else if (local_) {
    record.remove(); // A dispatcher may have written on after its job's end.
  }
  image_ =
      std::make_shared<lineage::record_image>(lineage::read_image(record, header_.summary, store));
  ++header_.runs;
  record.open(header_, image_->stale);
  if (run() > 0)
    announce();
}

void resumable_job::check_program(const storage::job_header& stored) const {
  const auto other =
      fmt::format("it was run by {} {}",
                  stored.program.name == header_.program.name ? "another build of" : "the program",
                  printable(stored.program.name));
  if (stored.functions != header_.functions)
    refuse(other + ", which has other remote functions or types");
  if (stored.program.executable != header_.program.executable && !settings_.allows_rebuilt)
    refuse(other + ", or with other libraries. Set TROUPE_RESUME_REBUILT=1 if what that has "
                   "finished is still right");
}

void resumable_job::announce() const {
  std::int64_t actors = 0;
  for (const auto& [id, each] : image_->objects)
    actors += each.actor && !each.actor->death ? 1 : 0;
  observe::log(
      level::info,
      "job {} resumes with {} finished tasks and calls, {} and {} of main, from a record of {}",
      settings_.name, header_.summary.finished, counted(actors, "actor"),
      counted(static_cast<std::int64_t>(image_->job.last_step), "step"),
      format_size(header_.summary.bytes));
}

bool resumable_job::has_calls_to_durable_actors() const {
  return std::ranges::any_of(image_->objects, [](const auto& each) {
    return is_durable(each.second.task ? each.second.task->spec.actor : actor_id{});
  });
}

lineage::resumption resumable_job::start(net::network& net) {
  if (remote_)
    threads_.run([this, &net] { keep_claim(net); });
  const auto write = [this, &net](const storage::record_commit& next) {
    record_stored outcome;
    try {
      record_->write(next);
    } catch (const std::exception& problem) {
      outcome.problem = fmt::format("job {} stops, as its record cannot be stored: {}",
                                    settings_.name, problem.what());
    }
    if (!until_end_.is_stopped())
      net.send_one<to_tracker>(link_id::self, outcome);
  };
  return {.name = settings_.name,
          .image = image_,
          .commit =
              [this, write](storage::record_commit next) {
                threads_.run([write, next = std::move(next)] { write(next); });
              },
          .is_submitted = settings_.attempt != 0};
}

void resumable_job::keep_claim(net::network& net) {
  while (until_end_.pause(net::failure_detector::period)) {
    try {
      remote_->confirm_claim();
    } catch (const storage::table_error& problem) {
      if (problem.fault == storage_fault::fenced)
        return net.send_one<to_tracker>(link_id::self, record_stored{problem.what()});
    }
  }
}

void resumable_job::remove_record() try {
  if (late_discard_)
    return discard_at_exit(late_discard_);
  flush_standard_output();
  if (settings_.attempt == 0)
    record_->remove();
  is_removed_ = true;
} catch (const error& problem) {
  warn_of_kept_record(settings_.name, problem);
}

void resumable_job::stop() {
  const bool was_running = !until_end_.is_stopped();
  until_end_.stop();
  if (remote_ && was_running) {
    remote_->release();
    remote_->interrupt();
  }
  threads_.stop();
}

} // namespace troupe::node
