#include "node/driver.hpp"

#include <cerrno>

#include <unistd.h>

#include <troupe/errors.hpp>

#include "config/job_environment.hpp"
#include "lineage/tracker_actor.hpp"
#include "node/description.hpp"
#include "node/gpus.hpp"
#include "node/inquirer.hpp"
#include "node/worker_threads.hpp"
#include "observe/log.hpp"
#include "supervision/supervisor_actor.hpp"
#include "worker/worker_actor.hpp"

namespace troupe::node {

using namespace protocol;

namespace {

std::shared_ptr<const job_environment> environment_of(const driver::settings& chosen) {
  if (!chosen.shares_environment)
    return nullptr;
  std::error_code gone;
  job_environment own{std::filesystem::current_path(gone)};
  if (chosen.cluster)
    own.variables = config::variables_for_job(own_environment());
  return std::make_shared<job_environment>(std::move(own));
}

} // namespace

driver::driver(const settings& chosen)
    : store_(chosen.store_bytes, chosen.spill_directory), program_(chosen.spill_directory) {
  if (chosen.resume)
    resumable_.emplace(*chosen.resume, chosen.cluster, chosen.state_dir, store_);
  const open_job job{resumable_ ? resumable_->id() : chosen.job.value_or(random_id()),
                     program_invocation_short_name,
                     {},
                     environment_of(chosen),
                     chosen.kill_seed};
  const node_description self{chosen.cluster ? "driver" : "local", {}, chosen.own, !chosen.cluster};
  const gpu_claim gpus(chosen.own.gpus, {});
  std::vector<node_description> configured;
  if (chosen.cluster) {
    cluster_ = std::make_unique<cluster_link>(*chosen.cluster, job, store_,
                                              resumable_ ? std::optional(resumable_->claim())
                                                         : std::nullopt);
    configured = configured_nodes(*chosen.cluster);
  }
  net_ = std::make_shared<net::network>();
  const auto flush_by = [this, weak = std::weak_ptr(net_)](auto post) {
    return [this, weak, post] {
      // What is posted runs only until the network stops, which is before `this` goes.
      if (const auto net = weak.lock())
        (*net.*post)([this] { worker::flush_client(*net_, link_id::self, *client_); });
    };
  };
  worker::client_settings own{
      self.name, {}, store_.bytes(), flush_by(&net::network::post), printer_};
  own.job = job.job;
  own.backlog_bytes = chosen.backlog_bytes;
  own.flush_here = flush_by(&net::network::post_and_serve);
  own.poll = [weak = std::weak_ptr(net_)](const auto& done) {
    if (const auto net = weak.lock())
      net->serve_until(done);
  };
  if (chosen.cluster)
    own.cluster = std::make_shared<const config::cluster>(*chosen.cluster);
  else if (start_embedded_dispatcher != nullptr)
    own.dispatcher = "troupe-data-" + to_string(job.job);
  client_ = std::make_shared<worker::client>(own);
  try {
    history_.emplace(job, chosen.history);
    if (!own.dispatcher.empty())
      dispatcher_ = start_embedded_dispatcher(
          own.dispatcher, resumable_ ? &resumable_->rows_of_dispatcher() : nullptr);
    supervision::start_supervision(*net_);
    lineage::start_tracker(
        *net_,
        {.configured = std::move(configured),
         .lineage_bytes = chosen.lineage_bytes,
         .disk = [this](std::string_view page) { return spiller_.put_away(page); },
         .has_head = chosen.cluster.has_value(),
         .read_own = [this](object_id id) { return store_.bytes_of(id); },
         .history = {history_->event_log(), [this] { return client_->held_back(); }},
         .job = job.job,
         .resumes = resumable_ ? std::optional(resumable_->start(*net_)) : std::nullopt},
        *printer_,
        {[this](link_id link) {
           if (cluster_ && link != link_id::self)
             cluster_->job_opened(link);
         },
         [this](const std::string& why) {
           observe::write_log(level::warn, why);
           client_->close(why);
           if (cluster_)
             cluster_->hang_up();
         },
         [this, self, folder = chosen.state_dir] { open_state(folder, self); }});
    scheduler::start_scheduler(
        *net_,
        {self, store_, cluster_ ? &cluster_->transfers() : nullptr,
         [this](const std::string&) { return program_.files(); }, [](const open_job&, bool) {},
         own.dispatcher, chosen.in_process ? start_worker_threads : scheduler::worker_starter(),
         [this] { program_.start_failed(); }, gpus.variables()});
    worker::start_worker_actor(*net_, link_id::self, client_, std::nullopt);
    net_->send_one<from_tracker>(link_id::self, job);
    if (cluster_) {
      cluster_->connect(*net_, [this](const members& all) { client_->fit_window(all); });
      history_->send_to(*chosen.cluster);
    } else {
      history_->serve(inquirer_for(*net_), [this] { return status(); });
    }
    // Its timers and unfinished work go on, whether or not the program calls an entity.
    if (std::error_code ignored; open_lone_state != nullptr && exists(chosen.state_dir, ignored))
      open_state(chosen.state_dir, self);
    if (resumable_)
      resume();
  } catch (...) {
    stop();
    throw;
  }
}

void driver::resume() {
  if (!cluster_ && resumable_->has_calls_to_durable_actors())
    if (const auto problem = client_->link.ask(q::open_entities{}); !problem.empty())
      throw error(problem);
  client_->main.begin(resumable_->id(), resumable_->run());
}

driver::~driver() {
  try {
    if (client_->end_job(std::uncaught_exceptions() > exceptions_) && resumable_)
      resumable_->remove_record();
  } catch (const cancelled&) {
    // The job has been stopped from outside.
  }
  stop();
}

void driver::finish_history(const std::string& problem) {
  try {
    // Any inquiry has the tracker publish what it has recorded.
    const auto job = history_->event_log()->job().id;
    inquirer_for (*net_)(job, {.id = job});
  } catch (const error& trouble) {
    observe::write_log(level::debug, trouble.what());
  }
  history_->finish(problem);
}

node_status driver::status() {
  auto all = net_->ask(get_status{}).get();
  all.joined = true;
  all.pid = ::getpid();
  all.store_capacity = store_.bytes()->memory_bytes();
  all.head.emplace().data = dispatcher_ ? dispatcher_() : data::overview{};
  return all;
}

void driver::open_state(const std::filesystem::path& folder, const node_description& self) {
  state_opener_.run([this, folder, self] {
    try {
      if (!lone_state_)
        lone_state_ = open_lone_state(*net_, folder, self);
    } catch (const std::exception& problem) {
      net_->send_one<to_tracker>(link_id::self, registry_refused{problem.what()});
    }
  });
}

void driver::stop() {
  state_opener_.stop();
  history_.reset();
  client_->close();
  store_.freeze();
  if (resumable_)
    resumable_->stop();
  if (cluster_)
    cluster_->stop();
  net_->stop();
  printer_->finish();
  observe::await_log();
  empty_pools();
}

} // namespace troupe::node
