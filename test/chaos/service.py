"""Runs the example `orders` on real nodes in network namespaces, while workers, nodes, front ends
and the database are killed, paused and cut off, and across an upgrade. Then it checks the books."""

import argparse
import http.client
import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chaos import PATIENCE, await_none, listed, parser_for, shake
from checkers import Violation, require
from database import URL, Database
from faults import Cure, Faults
from hosts import DRIVER, Cluster, address_of
from namespaces import isolated, run

CUSTOMERS = 100_000
SELLERS = 5
PORTS = (8001, 8002)
# On the switch, where nothing is cut off.
GATEWAY = "10.77.0.100:8000"


@dataclass
class Order:
    customer: str
    name: str
    seller: str
    cents: int
    # The last answer that its client has had.
    told: str = ""


def connect(method: str, path: str, port: int) -> http.client.HTTPResponse:
    link = http.client.HTTPConnection(address_of(DRIVER), port, timeout=PATIENCE)
    link.request(method, path)
    return link.getresponse()


def ask(method: str, path: str) -> str:
    """Asks one front end or the other, until one answers."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            with connect(method, path, random.choice(PORTS)) as reply:
                text = reply.read().decode()
                if reply.status == 200:
                    return text
        except (OSError, http.client.HTTPException) as problem:
            text = str(problem)
        require(time.monotonic() < deadline, f"{path} has no answer: {text}")
        time.sleep(0.1)


class Shop(Faults):
    def __init__(self, programs: Path, folder: Path, seed: int, has_database: bool) -> None:
        cluster = Cluster(programs, folder, URL if has_database else "")
        database = Database(cluster)
        super().__init__(cluster, random.Random(seed), [])
        self.kinds = {
            self.kill_worker: 5,
            self.kill_node: 3,
            self.stop_node: 3,
            self.partition: 3,
            self.kill_front_end: 2,
            database.kill_database: 2 * has_database,
        }
        self.orders: list[Order] = []
        self.closing = threading.Event()
        self.front_ends: dict[int, subprocess.Popen[bytes]] = {}
        run("ip", "address", "add", GATEWAY.partition(":")[0] + "/24", "dev", "switch")
        with (folder / "charges").open("w") as charges:
            subprocess.Popen([programs / "orders", "gateway", GATEWAY], stdout=charges)
        if has_database:
            database.start()

    def kill_front_end(self, _: str) -> tuple[str, Cure] | None:
        port = self.dice.choice(PORTS)
        self.front_ends[port].kill()
        return str(port), lambda: None

    def keep_running(self) -> None:
        """As a service manager would. None starts while the head or its database is away."""
        for name, node in self.cluster.nodes.items():
            require(node.poll() is None, f"node {name} has ended")
        for port in PORTS:
            if port not in self.front_ends or self.front_ends[port].poll() is not None:
                log = self.cluster.folder / f"{port}.log"
                words = ["orders", "serve", f"{address_of(DRIVER)}:{port}", GATEWAY]
                self.front_ends[port] = self.cluster.launch(DRIVER, words, log, log)

    def awaits(self, what: str, is_so: bool) -> list[str]:
        self.keep_running()
        return [what] if is_so else []

    def strike(self) -> tuple[str, Cure] | None:
        self.keep_running()
        return super().strike()

    def shop(self, client: int) -> None:
        dice = random.Random(client)
        while not self.closing.is_set():
            customer = f"c{dice.randrange(dice.choice([10, CUSTOMERS]))}"
            name = f"{client}-{len(self.orders)}"
            order = Order(customer, name, f"s{dice.randrange(SELLERS)}", dice.randint(100, 9999))
            self.orders.append(order)
            terms = f"{order.seller}/{order.cents}/{dice.choice([20, 500, 3000])}"
            order.told = ask("POST", f"/place/{customer}/{name}/{terms}").strip()
            if dice.random() < 0.7:
                order.told = ask("POST", f"/pay/{customer}/{name}").strip()
            time.sleep(0.02)

    def upgrade(self) -> list[str]:
        self.keep_running()
        done = self.cluster.troupe(
            "upgrade", "customer", self.cluster.programs / "orders_with_points"
        )
        return [done.stderr] if done.returncode != 0 else []

    def unsettled(self) -> list[str]:
        """Reads what is stored, and so wakes no entity: their timers must."""
        self.keep_running()
        done = self.cluster.troupe("entities", "export", "customer")
        return [done.stderr] * (done.returncode != 0) + [
            f"order {name} is {order['state']}"
            for line in done.stdout.splitlines()
            for name, order in json.loads(line)["state"]["orders"].items()
            if order["state"] in ("open", "charging")
        ]

    def audit(self) -> Counter[str]:
        await_none(self.unsettled)
        states = {
            line.split()[0]: line.split()[1]
            for customer in {order.customer for order in self.orders}
            for line in ask("GET", f"/orders/{customer}").splitlines()
        }
        charges = defaultdict(list)
        for line in (self.cluster.folder / "charges").read_text().splitlines():
            charges[line.split(".")[1]].append(int(line.split()[1]))
        earned: Counter[str] = Counter()
        for order in self.orders:
            state = states.get(order.name)
            require(state in ("paid", "expired"), f"{order} is {state or 'lost'}")
            require(order.told in ("open", state), f"{order} is {state}")
            due = [order.cents] * (state == "paid")
            require(charges[order.name] == due, f"{order} was charged {charges[order.name]}")
            earned[order.seller] += sum(due)
        await_none(
            lambda: [
                f"seller {seller} has {balance}, and not {cents}"
                for seller, cents in earned.items()
                if (balance := int(ask("GET", f"/balance/{seller}"))) != cents
            ]
        )
        self.audit_updates(
            {each.name: states[each.name] for each in self.orders if each.customer == "c0"}
        )
        return Counter(states.values())

    def audit_updates(self, ends: dict[str, str]) -> None:
        follows = {"open": ("", "charging"), "charging": ("open",), "paid": ("charging",)}
        seen: dict[str, str] = {}
        with connect("GET", "/updates/c0", PORTS[0]) as lines:
            while seen != ends:
                name, state = lines.readline().decode().split()
                before = follows.get(state, ("open", "charging"))
                require(seen.get(name, "") in before, f"order {name} is {state} out of turn")
                seen[name] = state


def inside(given: argparse.Namespace, folder: Path) -> int:
    shop = Shop(given.programs.resolve(), folder, given.seed, given.postgres)
    dice = random.Random(given.seed)
    try:
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(shop.shop, each) for each in range(4)]
            try:
                await_none(lambda: shop.awaits("no order", len(shop.orders) < 10))
                shake(shop, dice, given.seconds / 2)
                await_none(shop.upgrade)
                shake(shop, dice, given.seconds / 2)
            finally:
                shop.closing.set()
            await_none(
                lambda: shop.awaits("a client waits", not all(each.done() for each in clients))
            )
        for each in clients:
            each.result()
        states = shop.audit()
        require(min(states["paid"], states["expired"]) > 5, f"too few orders: {listed(states)}")
        require(
            "points" in shop.cluster.troupe("entities", "show", "customer", "c0").stdout,
            "no new field",
        )
    except Violation as broken:
        print(f"seed {given.seed}: {broken}")
        return 1
    print(f"{shop.counts.total()} faults: {listed(shop.counts)}\norders: {listed(states)}")
    return 0


if __name__ == "__main__":
    parser = parser_for(__doc__, "orders")
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite, with standbys")
    sys.exit(isolated(partial(inside, parser.parse_args())))
