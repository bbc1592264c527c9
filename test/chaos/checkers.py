"""Judges the histories that histories.cpp prints. A history without an `end` line was cut short,
and is held only to what it has."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass


class Violation(Exception):
    """Troupe has broken a guarantee."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)


@dataclass(frozen=True)
class Transfer:
    customer: int
    source: int
    target: int
    amount: int


@dataclass(frozen=True)
class Statement:
    gain: int
    debits: list[int]
    credits: list[int]


def read_bank(lines: list[str]) -> tuple[dict[int, Transfer], dict[int, Statement]]:
    """Gives the acknowledged transfers, and each account's last statement."""
    transfers: dict[int, Transfer] = {}
    accounts: dict[int, Statement] = {}
    due: dict[tuple[int, str], set[int]] = defaultdict(set)
    for kind, *words in map(str.split, lines):
        if kind == "transfer":
            number, *details = map(int, words)
            require(number not in transfers, f"transfer {number} was acknowledged twice")
            transfers[number] = Transfer(*details)
            due[transfers[number].source, "debits"].add(number)
            due[transfers[number].target, "credits"].add(number)
        elif kind == "statement":
            cut = words.index("/")
            account, gain, *debits = map(int, words[:cut])
            new = Statement(gain, debits, list(map(int, words[cut + 1 :])))
            old = accounts.get(account, Statement(0, [], []))
            require(
                new.debits[: len(old.debits)] == old.debits
                and new.credits[: len(old.credits)] == old.credits,
                f"account {account} has undone what an earlier statement showed",
            )
            require(
                due[account, "debits"] <= set(new.debits)
                and due[account, "credits"] <= set(new.credits),
                f"account {account} lacks a transfer that had been acknowledged",
            )
            accounts[account] = new
    return transfers, accounts


def check_entries(entries: list[int], transfers: dict[int, Transfer], where: str) -> None:
    for number, times in Counter(entries).items():
        require(times == 1, f"transfer {number} is {times} times in {where}")
    latest: dict[int, int] = {}
    for number in entries:
        if number in transfers:
            customer = transfers[number].customer
            require(latest.get(customer, -1) < number, f"transfer {number} is late in {where}")
            latest[customer] = number


def check_bank(lines: list[str]) -> int:
    """Gives the number of transfers."""
    transfers, accounts = read_bank(lines)
    for account, statement in accounts.items():
        check_entries(statement.debits, transfers, f"the debits of account {account}")
        check_entries(statement.credits, transfers, f"the credits of account {account}")
    if "end" not in lines:
        return len(transfers)
    debits: dict[int, set[int]] = defaultdict(set)
    credits: dict[int, set[int]] = defaultdict(set)
    gains: Counter[int] = Counter()
    for number, each in transfers.items():
        debits[each.source].add(number)
        credits[each.target].add(number)
        gains[each.source] -= each.amount
        gains[each.target] += each.amount
    for account in accounts.keys() | gains.keys():
        statement = accounts.get(account, Statement(0, [], []))
        odd = (debits[account] ^ set(statement.debits)) | (
            credits[account] ^ set(statement.credits)
        )
        require(
            not odd, f"account {account} and the receipts disagree on transfers {sorted(odd)[:5]}"
        )
        require(statement.gain == gains[account], f"account {account} has the wrong balance")
    return len(transfers)


@dataclass(frozen=True)
class Operation:
    kind: str
    turn: int
    item: int
    client: int
    start: int
    end: int


def check_queue(lines: list[str]) -> int:
    """Gives the number of operations. The queue numbers its operations, so the history is
    linearisable if that order fits both a serial queue and the clients' clocks."""
    operations = []
    latest: dict[int, int] = {}
    for kind, *words in map(str.split, lines):
        require(kind != "garbled", f"the payload of item {words} is wrong")
        if kind in ("push", "pop"):
            each = Operation(kind, *map(int, words))
            require(latest.get(each.client, -1) < each.turn, f"{each} overtook its client's last")
            latest[each.client] = each.turn
            operations.append(each)
    operations.sort(key=lambda each: each.turn)
    pushed = {each.item: each.turn for each in operations if each.kind == "push"}
    popped = [each.item for each in operations if each.kind == "pop" and each.item != 0]
    turns = [pushed[item] for item in popped if item in pushed]
    require(len(set(popped)) == len(popped), "an item was popped twice")
    require(turns == sorted(turns), "items were popped out of order")
    items: deque[int] = deque()
    newest_start = 0
    whole = True
    for place, each in enumerate(operations):
        require(place == 0 or operations[place - 1].turn < each.turn, f"{each} shares its turn")
        require(newest_start <= each.end, f"{each} ended before an earlier turn began")
        newest_start = max(newest_start, each.start)
        whole = whole and each.turn == place
        require(whole or "end" not in lines, f"turn {place} changed the queue, but nobody sent it")
        if each.kind == "push":
            items.append(each.item)
        elif whole:
            due = items.popleft() if items else 0
            require(each.item == due, f"{each} should have given {due}")
    require(not items or "end" not in lines, f"items {list(items)[:5]} were lost")
    return len(operations)


def check_shop(lines: list[str]) -> int:
    """Gives the number of sales. An `effect` line is from a call that the driver sent. Those of a
    worker's own calls are `note` lines, whose attempts are not counted until they are committed."""
    found: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    for kind, *words in map(str.split, lines):
        if kind in ("sold", "booked", "effect", "once"):
            found[kind].append(tuple(map(int, words)))
    for number, times in Counter(number for number, _ in found["once"]).items():
        require(times == 1, f"the `once` of sale {number} ran {times} times")
    seen = {number: attempt for number, _, attempt in found["sold"]}
    for (number, attempt), times in Counter(found["effect"]).items():
        require(
            times == 1 and attempt <= seen.get(number, attempt),
            f"sale {number} had its effect again after it was seen",
        )
    if "end" in lines:
        booked, sold = Counter(found["booked"]), Counter(each[:2] for each in found["sold"])
        odd = (booked - sold) + (sold - booked)
        require(not odd, f"the shop and its receipts disagree on {sorted(odd)[:5]}")
    return len(seen)
