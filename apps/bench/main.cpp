#include <map>

#include <troupe/troupe.hpp>

#include "cases.hpp"
#include "example.hpp"

namespace {

void run(const example::arguments& given) {
  using namespace bench;
  const std::map<std::string, void (*)()> cases{{"tasks_together", tasks_together},
                                                {"tasks_serial", tasks_serial},
                                                {"chain", chain},
                                                {"calls_together", calls_together},
                                                {"calls_serial", calls_serial},
                                                {"large_state", large_state},
                                                {"actors", actors},
                                                {"revival", revival},
                                                {"first_result", first_result},
                                                {"small_put", small_put},
                                                {"large_put", large_put},
                                                {"tasks_remote", tasks_remote},
                                                {"calls_remote", calls_remote},
                                                {"tracker_cost", tracker_cost},
                                                {"transfer", transfer},
                                                {"stencil", stencil},
                                                {"barrier", barrier},
                                                {"all_reduce", all_reduce},
                                                {"ring", token_ring},
                                                {"skynet", skynet_tree},
                                                {"savina", savina_suite},
                                                {"ping_pong_remote", ping_pong_remote},
                                                {"lines", corpus_lines},
                                                {"stored_serial", stored_serial},
                                                {"stored_together", stored_together},
                                                {"ep", ep_class_a},
                                                {"uts", uts_trees}};
  const std::map<std::string, void (*)(long)> sized{{"queued_tasks", queued_tasks},
                                                    {"live_actors", live_actors},
                                                    {"dropped_refs", dropped_refs},
                                                    {"many_tasks", many_tasks},
                                                    {"many_calls", many_calls},
                                                    {"task_trips", task_trips},
                                                    {"call_trips", call_trips},
                                                    {"many_arguments", many_arguments},
                                                    {"long_wait", long_wait},
                                                    {"new_pages", new_pages},
                                                    {"supervised_children", supervised_children},
                                                    {"nested_supervisors", nested_supervisors},
                                                    {"wait_loop", wait_loop},
                                                    {"named_actors", named_actors},
                                                    {"skynet_leaves", skynet_leaves},
                                                    {"many_events", many_events},
                                                    {"waiting_coroutines", waiting_coroutines},
                                                    {"pending_timers", pending_timers},
                                                    {"active_entities", active_entities},
                                                    {"stored_entities", stored_entities},
                                                    {"streamed_numbers", streamed_numbers}};
  if (!(given.size() == 1 && cases.contains(given[0])) &&
      !(given.size() == 2 && sized.contains(given[0]))) {
    std::string usage = "usage: troupe_bench CASE, where CASE is one of";
    for (const auto& [name, body] : cases)
      usage += "\n  " + name;
    for (const auto& [name, body] : sized)
      usage += "\n  " + name + " COUNT";
    throw std::invalid_argument(usage);
  }
  const troupe::runtime runtime;
  if (given.size() == 1)
    cases.at(given[0])();
  else
    sized.at(given[0])(example::number(given[1], 2L, 1'000'000'000L));
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
