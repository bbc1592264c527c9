// From a user's dataset to a reader of it.
#include <future>

#include <troupe/data.hpp>
#include <troupe/troupe.hpp>

#include "api/task_reader.hpp"
#include "api/worker_pool.hpp"
#include "core/text.hpp"
#include "data/element_reader.hpp"
#include "data/files.hpp"
#include "data/packer.hpp"
#include "data/pipeline.hpp"
#include "node/data_site.hpp"
#include "worker/once.hpp"

namespace troupe::data {
namespace {

struct file_listing {
  std::vector<listed_file> files;
  status problem;
};

/// A task, as the driver's host may lack the files.
std::string list_on_node(const std::string& source) {
  try {
    return codec::encode(file_listing{list_files(codec::decode<step>(source)), {}});
  } catch (const failed& problem) {
    const auto node = this_task::node();
    return codec::encode(file_listing{
        {}, {problem.code(), problem.what() + (node == "local" ? "" : " (on node " + node + ')')}});
  }
}

/// Runs `action` outside the calling task or `main`, whose rerun is not to be held to the same
/// steps.
template <class Action> auto unrecorded(Action action) {
  if (worker::stepping_context() == nullptr)
    return action();
  return std::async(std::launch::async, action).get();
}

bool is_on_cluster() { return worker::client::current()->about().dispatcher.empty(); }

pool_name pool_of_published(const std::string& id, bool may_start) {
  return is_on_cluster() ? pool_name{"dataset " + id, true, may_start} : pool_name{};
}

const step* published_in(const detail::typed_recipe& what) {
  const auto* first = what.steps ? &what.steps->steps.front() : nullptr;
  return first != nullptr && first->kind == step_kind::published ? first : nullptr;
}

using file_lists = std::vector<std::vector<listed_file>>;

/// One list for each step.
file_lists list_on_nodes(const recipe& whole) {
  file_lists all;
  for (const auto& each : whole.steps) {
    auto found = reads_files(each)
                     ? codec::decode<file_listing>(
                           troupe::submit<list_on_node>({.name = "listing files", .cpus = 0},
                                                        codec::encode(each))
                               .get())
                     : file_listing{};
    if (!found.problem.ok())
      throw failed(found.problem.code, found.problem.message);
    all.push_back(std::move(found.files));
  }
  return all;
}

/// With `recorded`, a rerun of the calling task is given the same files.
recipe with_files(const detail::typed_recipe& what, bool recorded) {
  auto whole = with_output(what);
  const auto list = [&] { return unrecorded([&] { return list_on_nodes(whole); }); };
  auto lists = recorded
                   ? worker::client::current()->steps.observe<file_lists>(
                         worker::observation::question, worker::digest_of(describe(whole)), list)
                   : list();
  for (std::size_t i = 0; i < lists.size(); ++i)
    whole.steps.at(i).files = std::move(lists[i]);
  return whole;
}

std::string enter(site& here, const recipe& whole, std::uint64_t layout, std::string id) {
  auto definition = protocol::co::pack(whole);
  check_definition(definition->size());
  auto metadata = pipeline::metadata_of(whole);
  metadata.element_layout = layout;
  return here.ask(ds::register_dataset{std::move(definition), std::move(metadata), std::move(id)});
}

void check_options(const read_options& options) {
  const auto check_range = [](const char* what, std::int64_t given, std::int64_t least,
                              std::int64_t most) {
    if (given < least || given > most)
      refuse(code::invalid_argument, "{} is {}; it must be from {} to {}", what, given, least,
             most);
  };
  check_range("epoch", options.epoch, 0, INT64_MAX);
  check_range("threads", options.threads, 0, limits::lanes);
  check_range("prefetch", options.prefetch, 2, limits::prefetch);
  check_name("a job's name", options.job);
  check_name("a trainer's id", options.trainer);
  if (options.timeout != duration::zero() && !(options.timeout >= config::shortest_node_timeout))
    refuse(code::invalid_argument, "a reader's timeout must be zero, or at least {} s",
           config::shortest_node_timeout.count());
  if ((options.cache != 0) == options.trainer.empty())
    refuse(code::invalid_argument, "a cache for trainers needs both its size and a trainer's id");
  if (options.consumers > 1 && options.job.empty())
    refuse(code::invalid_argument,
           "consumers need a job with a name, by which they find each other");
}

/// `whole` has its files listed, or is empty for a published dataset.
element_reader::settings prepare(site& here, const detail::typed_recipe& what, const recipe& whole,
                                 const read_options& options) {
  element_reader::settings made{.options = options,
                                .job = {.name = options.job,
                                        .sharding = options.sharding,
                                        .targets = options.targets,
                                        .consumers = options.consumers,
                                        .cache = options.cache},
                                .id = {},
                                .node = {},
                                .machine = machine_name(),
                                .start_workers = {},
                                .check_interrupt = {}};
  auto& job = made.job;
  pool_name pool;
  if (const auto* known = published_in(what)) {
    job.dataset = known->label;
    if (here.ask(ds::get_metadata{job.dataset}).element_layout != what.layout)
      refuse(code::invalid_argument, "dataset {} has elements of another type",
             quoted_name(job.dataset));
    pool = pool_of_published(job.dataset, false);
  } else {
    // Any worker would find the same fault, but only once it had started.
    if (is_static(job.sharding))
      shard_of(whole, job.sharding,
               std::max(static_cast<int>(here.ask(ds::get_config{}).workers.size()), 1), 0);
    job.dataset = enter(here, whole, what.layout, {});
    if (!job.name.empty() && is_on_cluster())
      pool.shared = fmt::format("job {} on dataset {}", job.name, job.dataset);
  }
  job.pool = start_pool(pool);
  made.id = here.ask(ds::get_or_create_job{job});
  made.start_workers = [pool](const std::atomic<bool>& stop) { start_pool(pool, &stop); };
  return made;
}

/// A pipeline on the reader's own thread.
class local_inflow final : public detail::inflow {
public:
  local_inflow(recipe whole, std::uint64_t epoch)
      : steps_(std::move(whole), "local"), chunks_(steps_.open(epoch, never_), 0) {}

  bool next(detail::delivery& into) override {
    if (current_.about.last)
      return false;
    current_ = chunks_.next({.elements = 1});
    into = {*current_.bytes, current_.about.count};
    return true;
  }
  void close(std::uint64_t) noexcept override {}

private:
  std::atomic<bool> never_ = false;
  pipeline steps_;
  packer chunks_;
  chunk current_;
};

} // namespace

std::unique_ptr<detail::inflow> detail::open(const typed_recipe& what,
                                             const read_options& options) {
  check_options(options);
  const auto self = worker::client::current();
  // Before anything waits, which lets other tasks begin.
  const auto employers = !options.job.empty() && worker::current_context == nullptr
                             ? self->employers_of_thread()
                             : std::vector<worker::thread_origin>{};
  worker::leave_job();
  const auto here = process_site::of_job();
  const bool shared_by_task = !options.job.empty() && worker::current_context != nullptr &&
                              worker::current_context->call != object_id{};
  const auto* published = published_in(what);
  const auto whole = published != nullptr ? recipe{} : with_files(what, shared_by_task);
  const auto join = [self, here, what, whole, options](const ds::reader_identity& reader,
                                                       bool is_rerun) {
    auto chosen = unrecorded([&] { return prepare(*here, what, whole, options); });
    if (!self->about().printer)
      chosen.node = self->about().node;
    chosen.check_interrupt = [self] { self->check_interrupt(); };
    chosen.reader = reader;
    chosen.is_rerun = is_rerun;
    chosen.is_unfinished = [self](object_id task) {
      return self->link.ask(protocol::q::is_unfinished{task});
    };
    return std::make_unique<element_reader>(here, std::move(chosen));
  };
  const auto is_endless = [&] {
    return (published != nullptr ? here->ask(ds::get_metadata{published->label})
                                 : pipeline::metadata_of(whole))
        .endless;
  };
  if (shared_by_task && !is_endless())
    return read_in_task(options, whole, join);
  const auto job = self->about().job;
  // Its reading is not recorded either, so a resumed `main` is given all of it again.
  if (self->main.is_on() && !options.job.empty() && !is_endless()) {
    if (options.sharding != sharding::dynamic || options.consumers != 0 || options.cache != 0)
      refuse(
          code::failed_precondition,
          "the driver of a job that can resume cannot be given data job {} again, as only dynamic "
          "sharding has splits to resume; leave out its name",
          quoted_name(options.job));
    return join(
        {.job = job, .gang = {job.high, 0}, .generation = self->main.run(), .revocable = true},
        false);
  }
  if (employers.empty() || is_endless())
    return join({.job = job}, false);
  // A thread's reading is not recorded, so the next run of its task reads it anew.
  const auto latest = std::ranges::max(employers, {}, &worker::thread_origin::run);
  return join({.job = job,
               .gang = employers.size() == 1 ? latest.work : job,
               .generation = latest.run,
               .revocable = true},
              false);
}

std::unique_ptr<detail::inflow> detail::open_here(const typed_recipe& what, std::uint64_t epoch) {
  auto whole = with_output(what);
  for (auto& each : whole.steps)
    if (reads_files(each))
      each.files = list_files(each);
  return std::make_unique<local_inflow>(std::move(whole), epoch);
}

void detail::publish(const typed_recipe& what, std::string id) {
  if (id.empty())
    refuse(code::invalid_argument, "a published dataset needs an id");
  const auto here = process_site::of_job();
  unrecorded([&] {
    auto whole = with_files(what, false);
    // Plain reads of the same steps would otherwise share it, and fail when it is withdrawn.
    whole.steps.back().label = "publish";
    enter(*here, whole, what.layout, id);
    start_pool(pool_of_published(id, true));
  });
}

void withdraw(const std::string& id) {
  const auto here = process_site::of_job();
  unrecorded([&] {
    if (is_on_cluster())
      stop_pool(pool_of_published(id, false));
    here->ask(ds::remove_dataset{id});
  });
}

} // namespace troupe::data
