// All that the flat codec reads. An input's first byte chooses what the rest is taken for.
#include <functional>

#include "coordination/service.hpp"
#include "core/state_json.hpp"
#include "dashboard/views.hpp"
#include "data/dispatch.hpp"
#include "data/recipe.hpp"
#include "durable/formats.hpp"
#include "durable/migration.hpp"
#include "fuzz/targets.hpp"
#include "history/file.hpp"
#include "history/timeline.hpp"
#include "history/waits.hpp"
#include "lineage/records/call_log.hpp"
#include "lineage/records/stored_forms.hpp"
#include "node/submission_store.hpp"
#include "node/survey.hpp"
#include "protocol/batch.hpp"
#include "protocol/host_setup.hpp"
#include "protocol/status.hpp"
#include "support/fake_disk.hpp"

namespace fuzz {
namespace {

using namespace troupe;
using namespace protocol;

/// Whatever was read must be written and read back as itself.
template <class T> void check_round_trip(const T& decoded) {
  const auto bytes = codec::encode(decoded);
  codec::decoder again(bytes);
  require(codec::encode(again.next<T>()) == bytes && again.empty(),
          "a record survives a round trip");
}

template <class Channel> void read_batch(std::string_view bytes) {
  Channel::read(bytes, [](const auto& record) { check_round_trip(record); });
}

template <class T> void read_one(std::string_view bytes) {
  check_round_trip(codec::decode<T>(bytes));
}

void read_failure(std::string_view bytes) {
  const auto cause = failure_in({.kind = value_kind::failed, .bytes = std::string(bytes)});
  require(describe(cause).find(cause.text) != std::string::npos,
          "a failure's message has its text");
}

void migrate_actor(std::string_view bytes) try {
  test::fake_table old;
  old.disk['a' + std::string(24, '\1')] = bytes;
  durable::migrate(old);
  require(!old.disk.empty() && old.disk.rbegin()->first < "a", "a migration leaves no old row");
} catch (const error&) {
  throw codec::malformed();
}

void show_state(std::string_view bytes) try {
  codec::decoder in(bytes);
  const auto shapes = in.next<std::vector<detail::stored_shape>>();
  detail::reader state(bytes.substr(bytes.size() - in.left()));
  require(json::accept(to_text(stored_form(shapes).read(state, in.left()))),
          "a state is shown as JSON");
} catch (const error&) {
  throw codec::malformed();
}

struct no_effects final : coordinator::effects {
  void tell(link_id, outbox<co::from_service>& news) override { news = {}; }
  void commit(const std::vector<storage::change>& changes) override {
    test::commit_to(disk, changes);
  }
  std::uint64_t new_incarnation() override { return 1; }

  std::map<std::string, std::string> disk;
};

struct plain_dispatch : data::dispatch {
  plain_dispatch() : dispatch({.workers = {"a", "b"}, .client_timeout_ms = 30'000}) {}
};

/// Users' own arguments reach these services unchecked, so they are carried out too.
template <class Service> void serve_calls(std::string_view bytes) {
  no_effects outside;
  Service first;
  first.start({}, outside);
  first.receive(link_id{1}, bytes);
  first.set_time(instant(std::chrono::minutes(1)));
  first.flush();
  first.link_lost(link_id{1});
  first.flush();
  Service second;
  try {
    for (const auto& [key, value] : outside.disk)
      second.load(key, value);
  } catch (const codec::malformed&) {
    require(false, "the service reads what it has stored");
  }
}

void read_coordination_row(std::string_view bytes) {
  using namespace coordinator;
  service loaded;
  loaded.load(codec::encode(row_key{row_kind::group, "g"}),
              codec::encode(stored_group{{{{"job", 2}}, 1000}}));
  codec::decoder in(bytes);
  in.next<row_key>();
  const auto length = bytes.size() - in.left();
  loaded.load(bytes.substr(0, length), bytes.substr(length));
}

/// A file's checksums would stop every mutation, so this also takes the bytes for a summary and a
/// page.
void read_history(std::string_view bytes) {
  try {
    history::from_bytes(bytes);
  } catch (const error&) {
    codec::decoder in(bytes);
    history::excerpt kept{in.next<history::summary>()};
    kept.pages.push_back(std::make_shared<history::page>(in.next<history::page>()));
    std::string trace;
    write_timeline(kept, [&](std::string_view piece) { trace += piece; });
    require(json::accept(trace), "a timeline is JSON");
    dashboard::job_json(kept, {});
  }
}

void read_wait_report(std::string_view bytes) {
  for (const auto& each : history::chains_in(codec::decode<wait_report>(bytes)))
    require(!lines_of(each).empty(), "a chain says something");
}

constexpr std::array readers{read_batch<from_client>,
                             read_batch<to_client>,
                             read_batch<to_tracker>,
                             read_batch<from_tracker>,
                             read_batch<to_supervisors>,
                             read_batch<to_head>,
                             read_batch<from_head>,
                             read_failure,
                             read_one<node_status>,
                             read_one<lineage::logged_call>,
                             read_one<lineage::journal::entry>,
                             read_one<block_grant>,
                             read_one<found_actor>,
                             read_one<supervisor_rules>,
                             read_one<std::vector<event_logged>>,
                             read_batch<node::calls>,
                             read_one<drain_news>,
                             read_one<host_setup>,
                             migrate_actor,
                             serve_calls<coordinator::service>,
                             read_batch<co::from_service>,
                             read_coordination_row,
                             read_one<gang_note>,
                             read_one<gang_news>,
                             serve_calls<plain_dispatch>,
                             read_one<data::recipe>,
                             read_one<ds::chunk_header>,
                             read_history,
                             read_wait_report,
                             read_batch<to_registry>,
                             read_batch<to_owner>,
                             read_one<stored_step>,
                             show_state,
                             read_batch<lineage::log_entries>,
                             read_batch<node::job_calls>,
                             read_one<node::submission>};

bool check_records(std::string_view bytes) try {
  if (!bytes.empty())
    readers.at(static_cast<unsigned char>(bytes[0]) % readers.size())(bytes.substr(1));
  return !bytes.empty();
} catch (const codec::malformed&) {
  return false;
}

template <class Channel, class... Records> std::string batch_of(const Records&... all) {
  outbox<Channel> out;
  (out.add(all), ...);
  std::string bytes;
  out.drain([&](const auto& piece) { bytes += piece.records; });
  return bytes;
}

std::string dispatcher_calls() {
  // As the dispatcher numbers them, with `no_effects` for its chance.
  const data::job_id job{1};
  const data::task_id task{3U << 20U};
  const data::client_id client{4U << 20U};
  std::uint64_t number = 0;
  const auto asking = [&]<class What>(const What& what) {
    return co::ask<What>{++number, {}, 0, what};
  };
  return batch_of<ds::to_dispatcher>(
      co::greet{{1, 2}, {}},
      asking(ds::register_dataset{co::pack(1), {.splits = {2}, .endless = true}, "d"}),
      asking(ds::worker_heartbeat{{.name = "a"}}),
      asking(ds::get_or_create_job{{.dataset = "d", .name = "j", .consumers = 2}}),
      asking(ds::get_or_create_iteration{{job}}), asking(ds::get_split{{task, 0, 0, client}}),
      asking(ds::worker_heartbeat{{.name = "b"}}),
      asking(ds::client_heartbeat{{client, {{{}, 1}}, {task}}}),
      asking(ds::maybe_remove_task{task, 0, 1}), asking(ds::worker_update{{task, true, {1}}}),
      asking(ds::worker_died{"", "a", "no"}), asking(ds::get_overview{}),
      asking(ds::release_client{{client}}), asking(ds::remove_dataset{"e"}));
}

std::vector<std::string> sample_records() {
  const object_id id{1, 2};
  const failure cause{.text = "no", .name = "parse", .node = "a", .signal = 11, .stack = "at f"};
  const auto result = failed_value(cause);
  const node_description node{"a", "127.0.0.1:7101", {2, 1, {{"ssd", 1}}}};
  const task_spec spec{.id = id,
                       .settings =
                           std::make_shared<task_settings>(task_settings{.needs = node.total}),
                       .inputs = {id, id},
                       .arguments = "arguments"};
  const portable_call call{task_kind::call, {"N6methodE", 1, "add"}, {"one", "two"}};
  const co::caller member{"g", 0, {"job", 0}, 5};
  std::vector<std::string> all{
      batch_of<from_client>(submit{spec, route::any}, done{id, result, 7},
                            question<q::gang_board>{{id}}, worker_status{}),
      batch_of<to_client>(run_task{spec, {result, nullptr}, 1, true, std::make_shared<rerun>()}),
      batch_of<to_tracker>(job_opened{node}, submitted{spec, true},
                           actor_ended{id, ending::crashed, cause}),
      batch_of<from_tracker>(assign{spec, {result}, 0, false}, located{id, node.address, nullptr}),
      batch_of<to_supervisors>(child_exited{{id, id}, exit_kind::failed, cause}),
      batch_of<to_head>(join{node}, subscribe{},
                        want_slots{id, 1, {.hosts = {{"a", 2}}}, {{"a", {}}}}),
      batch_of<from_head>(members{{node, node}}),
      result->bytes,
      codec::encode(node_status{.workers = {1, 2}, .jobs = {{.actors = {{id, "named", 3}}}}}),
      codec::encode(lineage::logged_call{id, {}, {id}, {result}, "arguments", false, 0, 1, 2, 3}),
      codec::encode(lineage::journal::entry{1, 2, result, "answer"}),
      codec::encode(block_grant{0, result}),
      codec::encode(found_actor{id}),
      codec::encode(supervisor_rules{strategy::one_for_all, 3, 5, 7}),
      codec::encode(std::vector<event_logged>{{"key", 1, "value"}}),
      batch_of<node::calls>(upgrade_group{group_id{1}, {"new", "hash"}}, stop_work{id, id}),
      codec::encode(drain_news{drain_report{1, 2}}),
      codec::encode(host_setup{version, "secret", node.address, {node}}),
      codec::encode(*spec.settings) + codec::encode(std::string("type")) + codec::encode(call) +
          std::string(2, '\0'),
      batch_of<co::to_service>(
          co::greet{id, {}}, co::ask<co::create_group>{1, member, 0, {{{"job", 2}}, 1000, 1000}},
          co::ask<co::join_group>{2, member}, co::ask<co::arrive>{3, member, 10, {{"b", 1}}},
          co::ask<co::wait_for_all>{4, member}, co::ask<co::get_key>{5, member, 0, {"a"}},
          co::ask<co::put_key>{6, member, 0, {"a/b", co::pack(1)}}, co::forget{5},
          co::ask<co::shut_down>{7, member}),
      batch_of<co::from_service>(co::reply{1, {}, co::pack(1)},
                                 co::alarm{5, {co::code::aborted, "no"}}),
      codec::encode(coordinator::row_key{coordinator::row_kind::member, "g", {}, 1}) +
          codec::encode(coordinator::stored_member{.devices = {{"gpu"}}}),
      codec::encode(gang_note{.verb = gang_verb::finish, .sent = {{1, 2}}}),
      codec::encode(gang_news{rank_failure{1, "threw"}, "address", 3}),
      dispatcher_calls(),
      codec::encode(data::recipe{.steps = {{.label = "range", .count = 5, .files = {{"f", 1}}}}}),
      codec::encode(ds::chunk_header{.lease = data::lease{}, .thrown = cause}),
      codec::encode(history::summary{.job = {.state = history::job_state::ended},
                                     .nodes = {"a"},
                                     .functions = {{.name = "f"}},
                                     .members = {{id}}}) +
          codec::encode(history::page{.records = codec::encode(history::span{
                                          .id = id, .thread = 1, .length_ns = 5, .note = "no"})}),
      codec::encode(wait_report{1, {id}, {{id, "task", "waits", {id}}}}),
      batch_of<to_registry>(owner_joined{node}, detach{id, id, {"type", call}},
                            storage_round{epoch{1}, {{"key", "value"}}, {{"prefix"}}}),
      batch_of<to_owner>(request{.key = "key", .asked = {id, id}, .call = codec::encode(call)},
                         progress{.results = {{id, result}}, .checkpoint = result}),
      codec::encode(stored_step{.id = id, .code = call.code, .task = stored_task{.inputs = {id}}}),
      codec::encode(std::vector<detail::stored_shape>{
          {detail::shape_kind::structure, "5tally", 0, 4, {{"count", 1}}},
          {detail::shape_kind::signed_integer, "i", 4, 4, {}}}) +
          "1234",
      batch_of<lineage::log_entries>(
          lineage::stored_object{.id = id,
                                 .contents = result,
                                 .actor = std::make_shared<lineage::stored_actor>(
                                     lineage::stored_actor{.origin = spec, .log = {{}}})},
          lineage::stored_recipe{{spec}}, lineage::stored_job{.gangs = {{id}}}),
      batch_of<node::job_calls>(node::claim_record{"name", id},
                                node::record_round{{{"key", "value"}}},
                                node::driver_report{.output = {{1, "a", 1, "text"}}}),
      codec::encode(node::submission{{{"name", {}, {"word"}, {{"HOME", "/"}}}}})};
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i].insert(0, 1, static_cast<char>(i));
  return all;
}

} // namespace

const target records{"records", check_records, sample_records};

} // namespace fuzz
