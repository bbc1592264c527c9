# Shows that the simulator's checks can fail. Each of these is the simulator with one file of the
# product changed. Its test passes when one of the seeds which the true product passes in
# seeds_test.cpp reports a violation that matches `caught_as`. No crash or timeout does: a stall
# is found on the simulated clock, and names what it has left waiting.
function(plant_bug name file right wrong caught_as)
  set(original ${PROJECT_SOURCE_DIR}/libruntime/src/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(FIND "${text}" "${right}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "the bug ${name} replaces `${right}`, which is no longer in ${file}")
  endif()
  string(REPLACE "${right}" "${wrong}" text "${text}")
  # It must stand in for all the files that the library compiles as one with it.
  get_source_file_property(group ${original} TARGET_DIRECTORY troupe UNITY_GROUP)
  get_property(others TARGET troupe PROPERTY TROUPE_PARTS_OF_${group})
  list(REMOVE_ITEM others ${original})
  foreach(other IN LISTS others)
    string(APPEND text "#include \"${other}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "@text@" @ONLY)
  add_executable(simulate_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(simulate_${name} PRIVATE -O0 -w)
  target_link_libraries(simulate_${name} PRIVATE simulator)
  set_target_properties(simulate_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME sim.planted.${name}
    COMMAND simulate_${name} --seeds 3000 --jobs 1 --failures 40 --until "^[^\n]*(${caught_as})")
  set_tests_properties(sim.planted.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "seed [0-9]+: [^\n]*(${caught_as})" TIMEOUT 600)
endfunction()

plant_bug(no_deduplication lineage/tasks/step_matcher.cpp "if (before)" "if (false)"
  "was cancelled, yet has another outcome")
plant_bug(no_fencing scheduler/scheduler.cpp "if (link != link_id::self)" "if (false)"
  "still has jobs or workers")
plant_bug(log_cut_early lineage/actors/actor_logs.cpp "if (wanted)" "if (false)"
  "never got past call #[0-9]+\n")
plant_bug(hold_dropped_early worker/invocation.cpp
  "made.handles = std::move(result.handles)"
  "if (current_context->is_actor) made.handles = result.handles; result.handles.clear()"
  "was lost as no node has a copy")
plant_bug(calls_overtake lineage/actors/call_queues.cpp " || actor.held.contains(caller_of(call.spec))" ""
  "overtook call")
plant_bug(answers_forgotten worker/step_recorder.cpp "if (taken.repeats && !taken.muted)" "if (false)"
  "forward was rerun, and this time")
plant_bug(started_twice lineage/tasks/task_manager.cpp "(retries == 0 || guilty)" "guilty"
  "has retries = 0, and started twice")
plant_bug(retry_never_sent lineage/tracker.cpp "job_.copies.answer_retries(false)" ""
  "never got past task #[0-9]+\n")
plant_bug(dead_workers_holds_kept scheduler/scheduler_workers.cpp "object_cache::release_all(*worker)" ""
  "still has records")
plant_bug(drain_leaves_objects lineage/control/drain.cpp "left.objects = sole_copies.size();" "sole_copies.clear();"
  "has left with a drained node")
plant_bug(share_not_checked scheduler/resource_ledger.cpp "if (earlier ||" "if (true ||"
  "is in two allocations")
plant_bug(insert_repeated coordination/session_layer.cpp "store(receipt_row(client, call.number), pack(next));" ""
  "exists already")
plant_bug(split_not_reissued data/dispatcher/leases.cpp "held.task = {};" ""
  "a data reader never finished")
plant_bug(resumed_split_repeats data/ledger.cpp "end) - arrived.first;" "end) * 0;"
  "came once too often")
plant_bug(lease_not_stored data/dispatcher/leases.cpp "db.save(run, split);\n  db.save(run);" "db.save(run);"
  "element [0-9]+ was lost")

# Shards and the outbox.
plant_bug(acknowledged_unstored durable/receipt_table.cpp "next.answers.push_back(id);" "release(id);"
  "is not where|is stale")
plant_bug(receipts_not_loaded durable/shard.cpp "receipts.load(each);" ";" "twice")
plant_bug(read_not_checked durable/owner.cpp "if (parts.empty() && after_round_.releases.empty()"
  "if (work.changes.empty() && work.reads.empty()) for (auto& [each, ranges] : std::exchange(parts, {})) each->end_round({});
   if (parts.empty() && after_round_.releases.empty()" "is stale")
plant_bug(epoch_not_closed durable/registry.cpp "outside_.admit_only(shards_.open_epochs());"
  "outside_.admit_only([&] { static std::set<epoch> ever; ever.merge(shards_.open_epochs()); return ever; }());"
  "is not where|is stale|two visits|twice")
plant_bug(timer_not_indexed durable/owned_actor_storing.cpp "if (due != never && due != before)" "if (false)"
  "payment [0-9]+ never arrived")
plant_bug(outbox_not_resumed lineage/hosting/durable_host.cpp "reports.to_start.push_back(each.id);" ";"
  "payment [0-9]+ never arrived")
plant_bug(confirmed_too_soon lineage/durable/reporter.cpp "who.steps->answered("
  "job_.owners.send(receipt); who.steps->answered(" "twice|2 times")

# Jobs that resume, and standbys.
plant_bug(told_unstored worker/resumable_main.cpp "if (target.arrival > stored_ || (is_news && is_large))" "if (false)"
  "was told otherwise|was run again after main")
plant_bug(confirmed_unstored lineage/hosting/durable_requests.cpp
  "job_.gate.after_commit([this, confirmed = *receipt] { job_.owners.send(confirmed); });" "job_.owners.send(*receipt);"
  "has an errand twice")
plant_bug(change_not_recorded lineage/resume/record_writer.cpp "add(entry, known.entry_digest);"
  "if (!entry.actor || known.entry_digest == 0) add(entry, known.entry_digest);" "has an errand twice, or lacks one")
plant_bug(new_head_not_asked lineage/cluster/owner_links.cpp "if (registry.reached(from))"
  "if (registry.reached(from) && false)" "has had no answer for 30 s")

# One for each rule of commits.
plant_bug(result_ahead_of_state worker/uplink.cpp "end_commit(held);\n  flush_due_ ="
  "out_.may_cut();\n  flush_due_ =" "cannot be recovered")
plant_bug(effect_replayed worker/state_keeper.cpp "? watch.cause() :" "? nullptr :"
  "had its effect again after it was seen|is not in the state as it was acknowledged")
plant_bug(unwatched_call_logged worker/state_keeper.cpp "!prepare_to_watch()" "false"
  "had its effect again after it was seen|gave another result when it was replayed")
plant_bug(clock_read_again worker/actor_state.cpp "new_watch(call.again->readings)"
  "new_watch()" "gave another result when it was replayed")
plant_bug(result_not_copied worker/state_keeper.cpp "replicate_result(done);" "object_id();"
  "lost its result")
plant_bug(once_runs_again worker/once.cpp "return open({std::move(earlier), {own}});" ";"
  "was (charged|stamped) twice")
plant_bug(read_result_replaced lineage/objects/copy_manager.cpp "object.readers < UINT8_MAX ? 1 : 0;\n  if (object.lineage"
  "0;\n  if (object.lineage" "has read two samples by one ref|has mixed two runs' results")
plant_bug(effects_thrown_away lineage/tasks/descendants.cpp "next.steps != nullptr &&" "false &&"
  "was entered twice|is not in the state as it was acknowledged")
plant_bug(false_deadlock core/wait_graph.cpp "std::min(each.needed, each.awaits.size())"
  "each.awaits.size()" "is in a deadlock")
plant_bug(direct_call_overtakes worker/executor_direct.cpp
  "caller.routes.is_clear(call.actor, callee->serial, callee->is_first_incarnation)" "true" "has an instalment twice, or out of order|overtook call")
plant_bug(direct_call_misplaced lineage/actors/call_queues.cpp "is_first ? order.rend()"
  "true ? order.rend()" "order [0-9]+ (never ended|has an instalment twice, or out of order)")
plant_bug(absorbed_step_forgotten worker/commit_builder.cpp
  "call.caller->steps.push_back({spec.step, digest, result});" ";" "ticket")
plant_bug(post_dies_with_worker scheduler/local_work.cpp "take_posts(worker);" ""
  "a value that its input's ref does not have")
