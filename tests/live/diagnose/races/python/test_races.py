"""Races that a pause at the marked line brings out."""

import asyncio
import sys
import threading
import unittest


class Races(unittest.TestCase):
    def test_thread(self):
        # The worker then runs to its end unless it is paused.
        sys.setswitchinterval(10)
        ready, results = threading.Event(), []

        def work():
            ready.set()
            results.append("done")  # late thread

        threading.Thread(target=work).start()
        ready.wait()
        self.assertEqual(results, ["done"])

    def test_task(self):
        async def finish(name, seconds):
            await asyncio.sleep(seconds)  # late task
            return name

        async def first_to_finish():
            for task in asyncio.as_completed(
                [asyncio.ensure_future(finish(*job)) for job in JOBS]
            ):
                return await task

        self.assertEqual(asyncio.run(first_to_finish()), "quick")


JOBS = [("quick", 0.002), ("slow", 0.008)]
