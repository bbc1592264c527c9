"""The checkers pass a right history, and name each way in which one can be wrong."""

import unittest

from checkers import Violation, check_bank, check_queue, check_shop

BANK = """transfer 0 0 0 1 5
statement 0 -5 0 /
transfer 1 0 0 1 7
statement 0 -12 0 1 /
statement 1 12 / 0 1
end"""

QUEUE = """push 0 11 1 10 20
push 1 21 2 15 25
pop 2 11 1 30 40
pop 3 21 2 45 50
pop 4 0 0 60 70
end"""

SHOP = """sold 11 70 1
sold 13 90 0
booked 11 70
booked 13 90
end
effect 11 0
effect 11 1
once 13 0"""


class Checkers(unittest.TestCase):
    def refuses(self, check, history, changes):
        for right, wrong, message in changes:
            with self.subTest(wrong), self.assertRaisesRegex(Violation, message):
                check(history.replace(right, wrong).splitlines())

    def test_right_histories_pass_whole_or_cut_short(self):
        self.assertEqual(check_bank(BANK.splitlines()), 2)
        self.assertEqual(check_bank(BANK.splitlines()[:3]), 2)
        self.assertEqual(check_queue(QUEUE.splitlines()), 5)
        self.assertEqual(check_queue(QUEUE.splitlines()[1:4]), 3)
        self.assertEqual(check_shop(SHOP.splitlines()), 2)

    def test_wrong_books_are_refused(self):
        self.refuses(
            check_bank,
            BANK,
            [
                ("12 / 0 1", "12 / 0 1 1", "2 times"),
                ("12 / 0 1", "12 / 1 0", "is late"),
                ("12 / 0 1", "5 / 0", "lacks a transfer"),
                ("12 / 0 1", "12 / 0 1 2", "disagree"),
                ("12 / 0 1", "13 / 0 1", "wrong balance"),
                ("-12 0 1 /", "-12 2 0 1 /", "undone"),
                ("transfer 1", "transfer 0", "acknowledged twice"),
            ],
        )

    def test_wrong_queues_are_refused(self):
        self.refuses(
            check_queue,
            QUEUE,
            [
                ("pop 3 21", "pop 3 0", "should have given 21"),
                ("pop 3 21", "pop 3 11", "popped twice"),
                ("11 1 30 40\npop 3 21", "21 1 30 40\npop 3 11", "out of order"),
                ("pop 4 0", "pop 5 0", "nobody sent it"),
                ("push 1 21", "push 0 21", "shares its turn"),
                ("21 2 15 25", "21 2 1 5", "ended before"),
                ("pop 2 11 1", "pop 0 11 1", "overtook"),
                ("pop 4 0 0", "push 4 31 0", "were lost"),
                ("end", "garbled 11", "payload"),
            ],
        )

    def test_wrong_sales_are_refused(self):
        self.refuses(
            check_shop,
            SHOP,
            [
                ("effect 11 0", "effect 11 1", "effect again"),
                ("effect 11 0", "effect 11 2", "effect again"),
                ("effect 11 0", "once 13 1", "ran 2 times"),
                ("booked 11 70", "booked 11 71", "disagree"),
                ("booked 11 70", "booked 11 70\nbooked 11 70", "disagree"),
            ],
        )


if __name__ == "__main__":
    unittest.main()
