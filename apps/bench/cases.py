"""The benchmark's rows, and what each is held against."""

from dataclasses import dataclass

TROUPE = "Troupe"
RAY_CPP = "Ray C++"
RAY_PYTHON = "Ray Python"
ERLANG = "Erlang, two nodes"
ERLANG_ALONE = "Erlang"
CAF = "CAF"
TBB = "oneTBB"
MPI = "Open MPI"
DBOS = "DBOS"


@dataclass(frozen=True)
class Peer:
    """The fastest of some systems. They name their samples as Troupe does, unless `name` is set."""

    title: str
    systems: tuple[str, ...]
    name: str | None = None


@dataclass(frozen=True)
class Case:
    title: str
    name: str
    unit: str
    peer: Peer
    target: float | None
    # If it has any, its ratio is the geometric mean of those of these rows.
    parts: tuple["Case", ...] = ()


def floor(title: str, name: str) -> Peer:
    """One that is measured in turn with Troupe, by the same program."""
    return Peer(title, (TROUPE,), name)


def ray(name: str | None = None) -> Peer:
    return Peer("Ray", (RAY_CPP, RAY_PYTHON), name)


def large_state(method: str, title: str, target: float) -> list[Case]:
    """Calls to an actor with 100,000 entries, against the same to a `deterministic` one."""
    return [
        Case(
            f"Calls to a large actor, {title}, {pace}",
            f"{method}_{name}",
            "/s",
            floor("`deterministic`", f"{method}_{name}_vouched"),
            target,
        )
        for name, pace in (("together", "together"), ("serial", "one at a time"))
    ]


def stored(title: str, name: str, targets: tuple[float | None, ...]) -> list[Case]:
    places = (("alone", ""), ("on a node", "_on_cluster"), ("on PostgreSQL", "_on_postgres"))
    return [
        Case(
            f"Stored calls, {title}, {place}",
            name + suffix,
            "/s",
            Peer(DBOS, (DBOS,), name),
            target,
        )
        for (place, suffix), target in zip(places, targets, strict=True)
    ]


OTP = Peer(ERLANG, (ERLANG,))
ONE_NODE = Peer(ERLANG_ALONE, (ERLANG_ALONE,))
OPEN_MPI = Peer(MPI, (MPI,))
ACTOR_SYSTEMS = Peer("Erlang or CAF", (ERLANG_ALONE, CAF))
SAVINA = tuple(
    Case(f"Savina: {name.replace('_', '-')}", name, "ms", ACTOR_SYSTEMS, None)
    for name in (
        "ping_pong",
        "counting",
        "fork_join",
        "chameneos",
        "big",
        "philosophers",
        "banking",
        "sieve",
    )
)
SOCKET = floor("a raw socket", "socket_trip")

CASES = (
    Case("Hops round a ring of 100 actors", "ring", "/s", ONE_NODE, 0.3),
    Case(
        "The same on a cluster of one node",
        "ring_on_cluster",
        "/s",
        Peer(ERLANG_ALONE, (ERLANG_ALONE,), "ring"),
        0.3,
    ),
    Case("Actors of Skynet, 100,000 leaves", "skynet", "/s", ONE_NODE, 0.3),
    *SAVINA,
    Case("Savina, geometric mean", SAVINA[0].name, "", ACTOR_SYSTEMS, 0.5, SAVINA),
    Case("Ping-pong between two nodes", "ping_pong_remote", "ms", OTP, 0.3),
    *stored("one at a time", "stored_serial", (3, 3, None)),
    *stored("together over 10,000 entities", "stored_together", (100, 100, 30)),
    *(
        Case(
            f"Cholesky of order 4,096, tiles of {side}",
            f"cholesky_{side}",
            "ms",
            floor("OpenMP", f"cholesky_{side}_openmp"),
            target,
        )
        for side, target in ((512, 0.95), (128, 0.8), (64, 0.5))
    ),
    Case("`all_reduce` of 8 bytes, two ranks", "all_reduce_small", "/s", OPEN_MPI, 0.7),
    Case("`all_reduce` of 64 MiB, two ranks", "all_reduce_large", "/s", OPEN_MPI, 1),
    Case("Empty tasks, together", "tasks_together", "/s", ray(), 100),
    Case("Empty tasks, together, on two nodes", "tasks_remote", "/s", ray("tasks_together"), 50),
    Case("Empty tasks, one at a time", "tasks_serial", "/s", ray(), 15),
    *(
        Case(
            f"Empty tasks, {pace}, in a job that can resume",
            f"{name}_resumable",
            "/s",
            floor("the same without", name),
            target,
        )
        for pace, name, target in (
            ("together", "tasks_together", 0.5),
            ("one at a time", "tasks_serial", None),
        )
    ),
    Case("A chain of dependent tasks", "chain", "/s", ray(), 100),
    Case("Actor calls, together", "calls_together", "/s", ray(), 100),
    Case("Actor calls, together", "calls_together", "/s", OTP, 5),
    Case("Actor calls, together, on two nodes", "calls_remote", "/s", ray("calls_together"), 50),
    Case(
        "Actor calls, together, on two nodes",
        "calls_remote",
        "/s",
        Peer(ERLANG, (ERLANG,), "calls_together"),
        2.5,
    ),
    Case("Actor calls, one at a time", "calls_serial", "/s", ray(), 10),
    Case("Actor calls, one at a time", "calls_serial", "/s", OTP, None),
    Case("Actor calls, one at a time", "calls_serial", "/s", SOCKET, None),
    *large_state("pure", "pure", 0.8),
    *large_state("stamped", "stamped with the clock", 0.7),
    *large_state("written", "writing to a buffered file", 0.1),
    Case("Small put", "small_put", "/s", ray(), 500),
    Case("Actors created and called once", "actors", "/s", ray(), 10_000),
    Case("Actor back after SIGKILL", "revival", "ms", ray(), 20),
    Case("Start to first result", "first_result", "ms", ray(), 100),
    Case("Smallest task at 50% efficiency", "smallest_task", "µs", ray(), 20),
    Case("Smallest task at 50% efficiency", "smallest_task", "µs", OPEN_MPI, None),
    Case("Smallest task at 50% efficiency", "smallest_task", "µs", Peer(TBB, (TBB,)), None),
    Case("Barrier among 16 ranks", "barrier", "/s", OPEN_MPI, 0.5),
    Case("Large put, 256 MiB", "large_put", "GiB/s", floor("memcpy", "memcpy"), 0.8),
    Case("Large object, node to node", "transfer", "GiB/s", floor("plain TLS", "plain_tls"), 0.8),
    Case("Lines through map and batch", "lines", "GiB/s", floor("one loop", "lines_loop"), 0.7),
    Case("Lines through map and batch", "lines", "GiB/s", ray(), 10),
    Case("ep class A", "ep", "ms", floor("plain threads", "ep_threads"), 0.98),
    Case("uts T1", "uts_t1", "ms", floor("one thread", "uts_t1_thread"), 1.8),
    Case("uts T1", "uts_t1", "ms", floor("perfect sharing", "uts_t1_cores"), None),
    Case("uts T3", "uts_t3", "ms", floor("one thread", "uts_t3_thread"), 1.8),
    Case("uts T3", "uts_t3", "ms", floor("perfect sharing", "uts_t3_cores"), None),
)

LATENCIES = (
    ("A task", "tasks_serial"),
    ("A call", "calls_serial"),
    ("A raw socket", "socket_trip"),
)
