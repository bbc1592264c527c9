// The sizes of Savina's programs, for Troupe and CAF. erlang_cases.erl has the same.
#pragma once

enum {
  savina_pings = 40000,
  savina_counts = 1000000,
  savina_forks = 60,
  savina_fork_messages = 10000,
  savina_chameneos = 100,
  savina_meetings = 200000,
  savina_big_actors = 120,
  savina_big_pings = 20000,
  savina_philosophers = 20,
  savina_meals = 10000,
  savina_accounts = 1000,
  savina_transfers = 50000,
  savina_sieve_limit = 100000,
  savina_primes_in_a_filter = 1000,
  savina_primes = 9592,
  savina_samples = 3
};

// A number from 0 to below `limit`.
static inline int savina_draw(unsigned* seed, int limit) {
  *seed = (*seed * 1309 + 13849) & 65535;
  return (int)(*seed % (unsigned)limit);
}

// The colours are 0, 1 and 2.
static inline int savina_complement(int one, int other) {
  return one == other ? one : 3 - one - other;
}
