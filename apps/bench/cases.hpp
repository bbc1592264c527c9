/// Troupe's side of the benchmark.
#pragma once

#include "measure.hpp"

namespace bench {

void tasks_together();
void tasks_serial();
void chain();
void calls_together();
void calls_serial();
void large_state();
void actors();
void revival();
void first_result();
void small_put();
void large_put();
void stencil();
void barrier();
void all_reduce();
void token_ring();
void skynet_tree();
void savina_suite();
/// Reads the text files in the folder that CORPUS names.
void corpus_lines();
void stored_serial();
void stored_together();
void ep_class_a();
void uts_trees();

void queued_tasks(long count);
void live_actors(long count);
void dropped_refs(long count);
void many_tasks(long count);
void many_calls(long count);
void task_trips(long count);
void call_trips(long count);
void many_arguments(long count);
void long_wait(long count);
void supervised_children(long count);
void nested_supervisors(long count);
void wait_loop(long count);
void named_actors(long count);
void skynet_leaves(long count);
void many_events(long count);
void waiting_coroutines(long count);
void pending_timers(long count);
void streamed_numbers(long count);
void active_entities(long count);
void stored_entities(long count);
/// The floor of those: it only writes to that many pages.
void new_pages(long count);

// These need a cluster with nodes "n1" and "n2".
void tasks_remote();
void calls_remote();
void ping_pong_remote();
void tracker_cost();
void transfer();

} // namespace bench
